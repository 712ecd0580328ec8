#include "text/datasets/stored_text.h"

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "base/spelling.h"
#include "text/datasets/dataset_record.h"
#include "text/store.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr unsigned char kFirstMark = 0xFD;
constexpr size_t kBufferBytes = size_t{128} << 10;
constexpr size_t kPreviewBytes = 600;
constexpr size_t kIdLength = 16;
constexpr int64_t kLargestQuicklyChecked = int64_t{16} << 20;
// How many fields, or files that were left out, a Reading names.
constexpr size_t kMostNamed = 5;

// `count` includes this name.
void add_to_list(std::string& list, std::string_view name, size_t count) {
  if (count > kMostNamed + 1) return;
  list.append(count > 1 ? ", " : "").append(count > kMostNamed ? "…" : printable(name, 100));
}

// The digest decides whether it is the text or its checksums that are wrong, and checksums can be made again.
CheckedFile check_by_digest(const fs::path& path, const Dataset& dataset) {
  std::error_code ignored;
  if (std::cmp_equal(fs::file_size(path, ignored), dataset.stored_bytes) && sha256_of_file(path) == dataset.digest) {
    write_checksums(path);
    if (auto file = CheckedFile::open(path)) return *std::move(file);
  }
  // Without them, the next command finds the damage at once, and reads the user's files again if it has them.
  remove_tree(checksums_path(path));
  fail(ErrorKind::damaged, "text_damaged", "{path} is damaged: it is not the text that was stored. Add that again.",
       path.string());
}

// A text of format version 1 has no checksums yet, and one that was written to after them is suspect.
CheckedFile open_checked(const fs::path& path, const Dataset& dataset, Check check) {
  std::optional<CheckedFile> file = CheckedFile::open(path);
  std::error_code ignored;
  const bool written_since = fs::last_write_time(path, ignored) > fs::last_write_time(checksums_path(path), ignored);
  if (file && file->size() == dataset.stored_bytes && !written_since && passes(*file, check)) return *std::move(file);
  return check_by_digest(path, dataset);
}

bool is_whole(const fs::path& path, const Dataset& dataset) try {
  open_checked(path, dataset, Check::whole);
  return true;
} catch (const Error&) {
  return false;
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

bool passes(const CheckedFile& file, Check check) {
  return (check == Check::quick && file.size() > kLargestQuicklyChecked) || file.is_whole();
}

MendingFile open_stored_text(const fs::path& home, const Dataset& dataset, Check check) {
  const Dataset stored = find_dataset(home, dataset.id);
  const fs::path path = text_path(home, stored.id);
  return {open_checked(path, stored, check), [path, stored] { return check_by_digest(path, stored); }};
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
  if (text.size() >= kBufferBytes) {
    flush();
    write(text);
  } else {
    buffer_ += text;
    if (buffer_.size() >= kBufferBytes) flush();
  }
}

void DatasetWriter::append_line(std::string_view text) {
  if (in_document_ && !text.empty()) append("\n");
  append(text);
}

void DatasetWriter::note_field(std::string_view path) {
  if (fields_.size() <= kMostNamed && fields_.emplace(path).second) add_to_list(reading().fields, path, fields_.size());
}

void DatasetWriter::note_left_out(std::string_view file) {
  add_to_list(reading().left_out, file, static_cast<size_t>(++reading().left_out_files));
}

void DatasetWriter::count(std::string_view text) {
  if (const auto before = static_cast<size_t>(dataset_.bytes); before < kPreviewBytes) {
    dataset_.preview += text.substr(0, character_start(text, kPreviewBytes - before));
  }
  dataset_.bytes += static_cast<int64_t>(text.size());
  if (dataset_.bytes > limit_) {
    fail(ErrorKind::too_large, "text_too_large", "{name} is over the limit of {limit} bytes as text.", dataset_.name,
         with_commas(limit_));
  }
  for (const char byte : text.substr(text.size() - std::min<size_t>(text.size(), 2))) {
    newlines_ = byte == '\n' ? std::min(newlines_ + 1, 2) : 0;
  }
}

void DatasetWriter::write(std::string_view stored) {
  hash_.add(stored);
  file_->write(stored);
  dataset_.stored_bytes += std::ssize(stored);
}

void DatasetWriter::flush() {
  write(buffer_);
  buffer_.clear();
}

void DatasetWriter::require_text() const {
  if (empty()) fail(ErrorKind::invalid_request, "no_text", "{name} is empty: it holds no text.", dataset_.name);
}

Dataset DatasetWriter::commit(Use use, bool sample) {
  require_text();
  flush();
  dataset_.digest = hash_.finish();
  dataset_.id = dataset_.digest.substr(0, kIdLength);
  dataset_.created = std::time(nullptr);
  dataset_.sample = sample;
  // A whole copy stays: over NFS, replacing it would take it from jobs on other hosts.
  const fs::path path = text_path(home_, dataset_.id);
  make_folder(path.parent_path());
  if (!is_whole(path, dataset_)) file_->commit_as(path);
  write_dataset(home_, dataset_, use);
  return dataset_;
}

}  // namespace spikefit::text
