#include "text/read/text_stream.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/spelling.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using namespace std::string_view_literals;

constexpr size_t kBlock = size_t{256} << 10;

// UTF-32LE's mark starts with UTF-16LE's, so it comes first.
constexpr std::pair<std::string_view, std::string_view> kMarks[] = {
    {"\xEF\xBB\xBF", "UTF-8"}, {"\xFF\xFE\0\0"sv, "UTF-32LE"}, {"\0\0\xFE\xFF"sv, "UTF-32BE"},
    {"\xFF\xFE", "UTF-16LE"},  {"\xFE\xFF", "UTF-16BE"},
};

EncodingsModule::Converter converter_from(const std::string& encoding) {
  for (const std::string_view utf8 : {"", "utf-8", "utf8", "utf-8-sig"}) {
    if (lower_case(encoding) == utf8) return {};
  }
  auto converter = module_table<EncodingsModule>().open(encoding);
  if (converter) return converter;
  throw InvalidRequest("encoding", fmt::format("The encoding '{}' is unknown. Try a name such as UTF-8, Shift_JIS, "
                                               "UTF-16LE or windows-1252.",
                                               printable(encoding)));
}

}  // namespace

void check_encoding(const std::string& encoding) { converter_from(encoding); }

TextStream::TextStream(const Source& source, const std::string& encoding)
    : source_(source), encoding_(encoding.empty() ? "UTF-8" : encoding) {
  const std::string head = source.head(4);
  for (const auto& [mark, name] : kMarks) {
    if (!head.starts_with(mark)) continue;
    encoding_ = name;
    at_ = static_cast<int64_t>(mark.size());
    break;
  }
  converter_ = converter_from(encoding_);
}

bool TextStream::more() {
  if (at_ >= source_.size) return false;
  text_.erase(0, std::exchange(dropped_, 0));
  const size_t start = text_.size();
  const size_t size = std::min(kBlock, static_cast<size_t>(source_.size - at_));
  const bool last = at_ + static_cast<int64_t>(size) == source_.size;
  int64_t taken = 0;
  int64_t may_wait = 0;  // The start of a character that the next block ends.
  if (converter_) {
    std::string bytes(size, '\0');
    source_.read_at(at_, bytes.data(), size);
    taken = converter_(bytes, last, text_);
  } else {
    text_.resize(start + size);
    source_.read_at(at_, text_.data() + start, size);
    const size_t valid = valid_prefix(text().substr(start));
    text_.resize(start + valid);
    taken = static_cast<int64_t>(valid);
    may_wait = last ? 0 : kMaxCharacterBytes - 1;
  }
  check_and_fold(start);
  at_ += taken;
  if (taken + may_wait < static_cast<int64_t>(size)) refuse_bytes(at_);
  return true;
}

void TextStream::check_and_fold(size_t start) {
  if (after_return_ || text_.find('\r', start) != std::string::npos) {
    size_t end = start;
    for (const char byte : std::string_view(text_).substr(start)) {
      if (byte != '\n' || !after_return_) text_[end++] = byte == '\r' ? '\n' : byte;
      after_return_ = byte == '\r';
    }
    text_.resize(end);
  }
  if (const size_t zero = text_.find('\0', start); zero != std::string::npos) {
    source_.refuse(
        fmt::format("is binary, not text: line {} has a zero byte. If it is UTF-16 with no BOM, say so "
                    "with --encoding UTF-16LE.",
                    line_at(zero)));
  }
}

void TextStream::refuse_bytes(int64_t offset) const {
  source_.refuse(
      fmt::format("is not valid {} at line {} (byte offset {}). If it is text in another encoding, name "
                  "that with --encoding, such as --encoding Shift_JIS.",
                  printable(encoding_), line_at(text().size()), offset));
}

bool TextStream::more_of_record() {
  const size_t before = text().size();
  if (before > kMaxRecordBytes) {
    fail_uncoded(ErrorKind::too_large,
                 "{} has a record at line {} that is over the limit of {} MiB, or that never ends.", source_.label,
                 line_at(), kMaxRecordBytes >> 20);
  }
  const size_t goal = std::min(2 * before, kMaxRecordBytes);
  bool grew = false;
  while (text().size() <= goal && more()) grew = true;
  return grew;
}

void TextStream::drop(size_t bytes) {
  lines_dropped_ = line_at(bytes) - 1;
  dropped_ += bytes;
}

void TextStream::end_line() {
  if (!text().ends_with('\n')) text_ += '\n';
}

int64_t TextStream::line_at(size_t offset) const {
  return 1 + lines_dropped_ + static_cast<int64_t>(count_newlines(text().substr(0, offset)));
}

}  // namespace spikefit::text
