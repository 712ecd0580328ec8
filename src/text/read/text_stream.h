#pragma once

#include <string>
#include <string_view>

#include "text/modules/modules.h"
#include "text/read/source.h"

namespace spikefit::text {

// A line of JSON Lines or a row of a table must fit in memory.
inline constexpr size_t kMaxRecordBytes = size_t{64} << 20;

// Fails unless `encoding` is empty or known.
void check_encoding(const std::string& encoding);

// A file as valid UTF-8, with no BOM and with "\n" for every line ending. A BOM wins over `encoding`.
class TextStream {
 public:
  TextStream(const Source& source, const std::string& encoding);

  // The text that is read and not yet dropped. It has no NUL, and one follows it.
  std::string_view text() const { return std::string_view(text_).substr(dropped_); }
  // Adds to text(). False once there is no more.
  bool more();
  // As more(), for a record that text() holds only the start of: it doubles the text, up to the limit.
  bool more_of_record();
  void drop(size_t bytes);
  // Ends the last line, if the file does not. Call it once more() is false.
  void end_line();
  // The number of the line that holds this byte of text().
  int64_t line_at(size_t offset = 0) const;

 private:
  // Makes the line endings "\n" from `start` on, and refuses a zero byte.
  void normalize(size_t start);
  [[noreturn]] void refuse_bytes(int64_t offset) const;

  const Source& source_;
  std::string encoding_;
  EncodingsModule::Converter converter_;  // Empty for UTF-8.
  int64_t at_ = 0;
  std::string text_;
  size_t dropped_ = 0;
  int64_t lines_dropped_ = 0;
  bool after_return_ = false;
};

}  // namespace spikefit::text
