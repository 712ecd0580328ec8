#include "text/read/text_stream.h"

#include <algorithm>
#include <optional>
#include <utility>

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
  fail_field("encoding", "unknown_encoding",
             "The encoding '{name}' is unknown. Give a name such as UTF-8, Shift_JIS, UTF-16LE or windows-1252.",
             printable(encoding));
}

// The form of UTF-16 or UTF-32 in which most of the file's first characters are ASCII, if there is one. The wrong byte
// order gives valid nonsense, so a message names an encoding only on this evidence.
std::optional<std::string_view> wide_encoding_of(const Source& source) {
  struct Form {
    std::string_view name;
    size_t width;
    size_t low_byte;
  };
  const std::string head = source.head(4096);
  for (const auto& [name, width, low_byte] :
       {Form{"UTF-32LE", 4, 0}, Form{"UTF-32BE", 4, 3}, Form{"UTF-16LE", 2, 0}, Form{"UTF-16BE", 2, 1}}) {
    size_t ascii = 0;
    for (size_t at = 0; at + width <= head.size(); at += width) {
      const std::string_view unit = std::string_view(head).substr(at, width);
      const char byte = unit[low_byte];
      const bool is_text = byte >= ' ' || byte == '\n' || byte == '\r' || byte == '\t';
      ascii += is_text && std::cmp_equal(std::ranges::count(unit, '\0'), width - 1) ? 1 : 0;
    }
    if (2 * ascii > head.size() / width) return name;
  }
  return std::nullopt;
}

void refuse_if_wide(const Source& source) {
  if (const auto name = wide_encoding_of(source)) {
    source.refuse("wide_without_bom", "{file} seems to be {encoding} with no BOM. Say so with --encoding {encoding}.",
                  *name);
  }
}

// ICU takes UTF-16 with no BOM for big-endian.
void check_byte_order(const Source& source, const std::string& encoding) {
  std::string name = lower_case(encoding);
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
  if (!name.starts_with("utf16")) return;
  const auto seen = wide_encoding_of(source);
  if (seen && *seen != (name == "utf16le" ? "UTF-16LE" : "UTF-16BE")) refuse_if_wide(source);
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
  if (at_ == 0) check_byte_order(source, encoding_);
  converter_ = converter_from(encoding_);
}

bool TextStream::more() {
  if (at_ >= source_.size) return false;
  text_.erase(0, std::exchange(dropped_, 0));
  const size_t start = text_.size();
  const size_t size = std::min(kBlock, static_cast<size_t>(source_.size - at_));
  const bool last = at_ + static_cast<int64_t>(size) == source_.size;
  int64_t taken = 0;
  int64_t unfinished = 0;  // How many bytes may be the start of a character that ends in the next block.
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
    unfinished = last ? 0 : kMaxCharacterBytes - 1;
  }
  normalize(start);
  at_ += taken;
  if (taken + unfinished < static_cast<int64_t>(size)) refuse_bytes(at_);
  return true;
}

void TextStream::normalize(size_t start) {
  if (after_return_ || text_.find('\r', start) != std::string::npos) {
    size_t end = start;
    for (const char byte : std::string_view(text_).substr(start)) {
      if (byte != '\n' || !after_return_) text_[end++] = byte == '\r' ? '\n' : byte;
      after_return_ = byte == '\r';
    }
    text_.resize(end);
  }
  if (const size_t zero = text_.find('\0', start); zero != std::string::npos) {
    refuse_if_wide(source_);
    source_.refuse("zero_byte",
                   "{file} is binary, not text: line {line} has a zero byte. If it is UTF-16 text, save it as UTF-8.",
                   line_at(zero));
  }
}

void TextStream::refuse_bytes(int64_t offset) const {
  if (!converter_) refuse_if_wide(source_);
  source_.refuse("invalid_bytes",
                 "{file} is not valid {encoding} at line {line} (byte offset {offset}). If it is text in another "
                 "encoding, name that with --encoding.",
                 printable(encoding_), line_at(text().size()), offset);
}

bool TextStream::more_of_record() {
  const size_t before = text().size();
  if (before > kMaxRecordBytes) {
    fail(ErrorKind::too_large, "record_too_large",
         "{file} has a record at line {line} that is over the limit of {limit} MiB, or that never ends.", source_.label,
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
