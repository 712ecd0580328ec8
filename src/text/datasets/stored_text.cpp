#include "text/datasets/stored_text.h"

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "text/store.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr unsigned char kFirstMark = 0xFD;
constexpr size_t kBufferBytes = size_t{128} << 10;
constexpr size_t kPreviewBytes = 600;
constexpr size_t kIdLength = 16;
// Checking the digest of more would delay each start.
constexpr int64_t kLargestChecked = int64_t{16} << 20;

bool is_whole(const fs::path& path, int64_t size, std::string_view digest) {
  std::error_code error;
  return std::cmp_equal(fs::file_size(path, error), size) && (size > kLargestChecked || sha256_of_file(path) == digest);
}

}  // namespace

size_t find_mark(std::string_view stored) {
  // Short windows keep the search for the rarer marks from running far past the nearest one.
  constexpr size_t kWindow = 512;
  for (size_t start = 0; start < stored.size(); start += kWindow) {
    const std::string_view window = stored.substr(start, kWindow);
    size_t first = std::string_view::npos;
    for (int mark = 0xFF; mark >= kFirstMark; --mark) {
      first = std::min(first, window.substr(0, first).find(static_cast<char>(mark)));
    }
    if (first != std::string_view::npos) return start + first;
  }
  return stored.size();
}

void marks_to_blank_lines(std::string& stored, size_t start) {
  const size_t first = start + find_mark(std::string_view(stored).substr(start));
  const std::string tail = stored.substr(first);
  stored.resize(first);
  for (std::string_view rest = tail; !rest.empty();) {
    stored.append(static_cast<unsigned char>(rest[0]) - kFirstMark, '\n');
    rest.remove_prefix(1);
    const size_t size = find_mark(rest);
    stored += rest.substr(0, size);
    rest.remove_prefix(size);
  }
}

InputFile open_stored_text(const fs::path& home, const Dataset& dataset) {
  const fs::path path = text_path(home, find_dataset(home, dataset.id).id);
  const int64_t size = Record::read(path.parent_path() / kDatasetRecord).value_or(Record()).number("stored_bytes");
  if (!is_whole(path, size, dataset.digest)) {
    fail_uncoded(ErrorKind::damaged, "{} is damaged: it is not the text that was stored. Add that again.",
                 path.string());
  }
  return InputFile(path);
}

DatasetWriter::DatasetWriter(fs::path home, std::string_view name, int64_t limit)
    : home_(std::move(home)), limit_(limit), dataset_{.name = printable(name)} {
  make_folder(datasets_folder(home_));
  file_.emplace(datasets_folder(home_) / "text");
}

void DatasetWriter::append(std::string_view text) {
  if (text.empty()) return;
  if (!std::exchange(in_document_, true) && dataset_.documents++ > 0) {
    buffer_ += static_cast<char>(kFirstMark + 2 - newlines_);
    count(std::string_view("\n\n").substr(newlines_));
  }
  count(text);
  buffer_ += text;
  if (buffer_.size() >= kBufferBytes) flush();
}

void DatasetWriter::count(std::string_view text) {
  if (const auto before = static_cast<size_t>(dataset_.bytes); before < kPreviewBytes) {
    dataset_.preview += text.substr(0, character_start(text, kPreviewBytes - before));
  }
  dataset_.bytes += static_cast<int64_t>(text.size());
  check_limit(dataset_.bytes, limit_, dataset_.name, " as text");
  for (const char byte : text.substr(text.size() - std::min<size_t>(text.size(), 2))) {
    newlines_ = byte == '\n' ? std::min(newlines_ + 1, 2) : 0;
  }
}

void DatasetWriter::flush() {
  hash_.add(buffer_);
  file_->write(buffer_);
  stored_bytes_ += std::ssize(buffer_);
  buffer_.clear();
}

Dataset DatasetWriter::commit(bool sample) {
  if (dataset_.bytes == 0) fail_uncoded(ErrorKind::invalid_request, "{} is empty: it holds no text.", dataset_.name);
  flush();
  dataset_.digest = hash_.finish();
  dataset_.id = dataset_.digest.substr(0, kIdLength);
  dataset_.created = std::time(nullptr);
  dataset_.sample = sample;
  // A whole copy stays: over NFS, replacing it would take it from jobs on other hosts.
  const fs::path path = text_path(home_, dataset_.id);
  make_folder(path.parent_path());
  if (!is_whole(path, stored_bytes_, dataset_.digest)) file_->commit_as(path);
  Record::write(path.parent_path() / kDatasetRecord, {{"digest", dataset_.digest},
                                                      {"name", dataset_.name},
                                                      {"bytes", dataset_.bytes},
                                                      {"stored_bytes", stored_bytes_},
                                                      {"documents", dataset_.documents},
                                                      {"preview", dataset_.preview},
                                                      {"created", dataset_.created},
                                                      {"sample", int64_t{sample}}});
  return dataset_;
}

}  // namespace spikefit::text
