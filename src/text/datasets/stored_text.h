#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "text/datasets/dataset.h"

// A dataset's text as it is stored: its documents as UTF-8, with a one-byte mark between them. The mark is 0xFD plus
// the number of newlines, 0 to 2, that make a blank line there. UTF-8 has no such bytes.
namespace spikefit::text {

// Where the first mark is, or the size of `stored`.
size_t find_mark(std::string_view stored);
// Turns each mark from `start` on into its newlines.
void marks_to_blank_lines(std::string& stored, size_t start = 0);

// Fails as `damaged` unless the file has its size and, if it is small, its digest.
InputFile open_stored_text(const fs::path& home, const Dataset& dataset);

class DatasetWriter {
 public:
  // Fails as `too_large` once the text passes `limit` bytes.
  DatasetWriter(fs::path home, std::string_view name, int64_t limit);

  // Adds valid UTF-8 to the present document.
  void append(std::string_view text);
  // An empty document is dropped.
  void end_document() { in_document_ = false; }
  void add_document(std::string_view text) {
    append(text);
    end_document();
  }
  // Fails if there is no text.
  Dataset commit(bool sample = false);

 private:
  void count(std::string_view text);
  void flush();

  fs::path home_;
  int64_t limit_;
  Dataset dataset_;
  std::optional<AtomicFile> file_;
  Sha256 hash_;
  std::string buffer_;
  int64_t stored_bytes_ = 0;
  bool in_document_ = false;
  int newlines_ = 0;  // At the end of the text, up to 2.
};

}  // namespace spikefit::text
