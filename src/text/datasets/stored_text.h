#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "text/datasets/checked_file.h"
#include "text/datasets/dataset.h"

// A dataset's text as it is stored: its documents as UTF-8, with a one-byte mark between them. The mark is 0xFD plus
// the number of newlines, 0 to 2, that make a blank line there. UTF-8 has no such bytes.
namespace spikefit::text {

// Where the first mark is, or the size of `stored`.
size_t find_mark(std::string_view stored);
// Turns each mark from `start` on into its newlines.
void marks_to_blank_lines(std::string& stored, size_t start = 0);

// How much of a file to check as it is opened. Its blocks are checked again as they are read.
enum class Check {
  quick,  // All of a small file, and none of a large one, which would delay each start.
  whole,
};
bool passes(const CheckedFile& file, Check check);

// Fails as `damaged`, naming the file, and so does any read that meets a damaged block.
MendingFile open_stored_text(const fs::path& home, const Dataset& dataset, Check check = Check::quick);

class DatasetWriter {
 public:
  // Fails as `too_large` once the text passes `limit` bytes.
  DatasetWriter(fs::path home, std::string_view name, int64_t limit);

  // Adds valid UTF-8 to the present document.
  void append(std::string_view text);
  // The same, after a newline if the document has text already. Empty text adds nothing.
  void append_line(std::string_view text);
  // An empty document is dropped.
  void end_document() { in_document_ = false; }
  // The same, and an empty one is counted as a record that was left out.
  void end_record() { dataset_.reading.empty_records += std::exchange(in_document_, false) ? 0 : 1; }

  Reading& reading() { return dataset_.reading; }
  void note_field(std::string_view path);
  void note_left_out(std::string_view file);

  bool empty() const { return dataset_.bytes == 0; }
  void require_text() const;
  // Fails if there is no text.
  Dataset commit(Use use, bool sample = false);

 private:
  void count(std::string_view text);
  void write(std::string_view stored);
  void flush();

  fs::path home_;
  int64_t limit_;
  Dataset dataset_;
  std::optional<CheckedWriter> file_;
  std::set<std::string> fields_;
  Sha256 hash_;
  std::string buffer_;
  bool in_document_ = false;
  int newlines_ = 0;  // How many the text ends with so far, up to 2.
};

}  // namespace spikefit::text
