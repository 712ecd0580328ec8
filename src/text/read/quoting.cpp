// Tells a table that a spreadsheet wrote, whose quote marks enclose cells, from one that a script wrote by joining
// cells with a delimiter, whose quote marks are just text.
#include <array>
#include <cstring>

#include "base/error.h"
#include "text/read/records.h"

namespace spikefit::text {
namespace {

// Reads the rows both ways at once, and notes what speaks against each.
class QuoteScan {
 public:
  QuoteScan(char delimiter, size_t columns, int64_t line) : delimiter_(delimiter), columns_(columns), line_(line) {}

  // A NUL must follow the text, and none be in it.
  void read(std::string_view text) {
    const std::array<char, 6> special{'"', '\n', ',', ';', delimiter_, '\0'};
    for (size_t at = 0; at < text.size(); ++at) {
      read_as_quoted(text[at]);
      read_as_joined(text[at]);
      // After one ordinary letter, those that follow it change nothing.
      if (text[at] != ' ' && std::strchr(special.data(), text[at]) == nullptr) {
        at += std::strcspn(&text[at] + 1, special.data());
      }
    }
  }

  void finish() {
    read("\n");
    odd_quotes = odd_quotes || state_ == State::quoted;
  }

  int64_t broken_line = 0;      // The first line where text follows a cell's closing quote.
  bool odd_quotes = false;      // Some quotes are allowed, but are not what a spreadsheet writes.
  bool doubled_quotes = false;  // A quoted cell has "" for a quote mark.
  bool ragged_lines = false;    // Some line, taken as a row, has the wrong number of cells.

 private:
  enum class State { cell_start, unquoted, quoted, after_quote };

  void read_as_quoted(char byte) {
    const bool ends_cell = byte == delimiter_ || byte == '\n';
    if (state_ == State::quoted) {
      if (byte == '"') state_ = State::after_quote;
      cell_.has_newline = cell_.has_newline || byte == '\n';
      cell_.has_delimiter = cell_.has_delimiter || byte == delimiter_;
      cell_.has_text = cell_.has_text || byte != '"';
      // Excel also quotes a cell that has the list separator.
      cell_.has_separator = cell_.has_separator || byte == ',' || byte == ';';
    } else if (ends_cell) {
      if (state_ == State::after_quote) end_quoted_cell();
      state_ = State::cell_start;
    } else if (byte != '"') {
      if (state_ == State::after_quote && broken_line == 0) broken_line = line_;
      state_ = State::unquoted;
    } else if (state_ == State::unquoted) {
      odd_quotes = true;
    } else {
      if (state_ == State::cell_start) cell_ = {};
      cell_.has_quote = state_ == State::after_quote;
      state_ = State::quoted;
    }
  }

  void end_quoted_cell() {
    doubled_quotes = doubled_quotes || cell_.has_quote;
    const bool needs_quotes = cell_.has_newline || cell_.has_delimiter || cell_.has_separator || cell_.has_quote;
    const bool swallows_rows = cell_.has_newline && cell_.has_delimiter;
    odd_quotes = odd_quotes || (cell_.has_text && !needs_quotes) || swallows_rows;
  }

  void read_as_joined(char byte) {
    if (byte == '\n') {
      ragged_lines = ragged_lines || (line_has_text_ && cells_ != columns_);
      line_has_text_ = false;
      cells_ = 1;
      ++line_;
    } else if (byte == delimiter_) {
      ++cells_;
    } else if (byte != ' ') {
      line_has_text_ = true;
    }
  }

  struct QuotedCell {
    bool has_text = false;
    bool has_newline = false;
    bool has_delimiter = false;
    bool has_separator = false;
    bool has_quote = false;
  };

  char delimiter_;
  size_t columns_;
  int64_t line_;
  State state_ = State::cell_start;
  QuotedCell cell_;
  size_t cells_ = 1;
  bool line_has_text_ = false;
};

}  // namespace

bool has_quoted_cells(const Source& source, TextStream& rows, std::string_view header, char delimiter, size_t columns) {
  const bool quoted_header = header.starts_with('"') || header.find(std::string{delimiter, '"'}) != std::string::npos;
  QuoteScan scan(delimiter, columns, rows.line_at());
  do {
    scan.read(rows.text());
    rows.drop(rows.text().size());
  } while (rows.more());
  scan.finish();

  const bool could_be_joined = !quoted_header && !scan.ragged_lines;
  if (scan.broken_line == 0) return !(could_be_joined && delimiter == '\t' && scan.odd_quotes && !scan.doubled_quotes);
  if (could_be_joined) return false;
  source.refuse("mixed_quotes",
                "{file} has text after a cell's closing quote at line {line}, and cannot be read with its quote marks "
                "as plain text either. Put quotes around that cell, and double those inside it.",
                scan.broken_line);
}

}  // namespace spikefit::text
