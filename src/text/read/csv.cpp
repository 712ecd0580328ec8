#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "text/read/field_kinds.h"
#include "text/read/fields.h"
#include "text/read/records.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr size_t kLinesSearched = 20;
constexpr size_t kMaxColumns = 16384;
constexpr size_t kMaxHeaderBytes = size_t{256} << 10;

using Cells = std::vector<std::string>;
using Row = std::span<const std::string_view>;

Cells split(std::string_view line, char delimiter) {
  Cells cells;
  module_table<TablesModule>().read_csv({.text = std::string(line.substr(0, kMaxHeaderBytes)) + "\n",
                                         .delimiter = delimiter,
                                         .visit = [&](Row row) { cells.assign(row.begin(), row.end()); }});
  return cells;
}

int64_t filled(const Cells& cells) {
  return std::ranges::count_if(cells, [](const std::string& cell) { return !trimmed(cell).empty(); });
}

// A number, a date or a time.
bool is_number(std::string_view cell) {
  return is_timestamp(cell) || (cell.find_first_not_of("0123456789+-.,:/% eETZ") == std::string_view::npos &&
                                cell.find_first_of("0123456789") != std::string_view::npos);
}

// Not empty, and no number, date, truth value or word for a missing one.
bool is_text(std::string_view cell) {
  const std::string word = lower_case(trimmed(cell).substr(0, 64));
  for (const std::string_view other : {"", "true", "false", "na", "n/a", "nan", "null", "none", "nat", "inf", "-inf"}) {
    if (word == other) return false;
  }
  return !is_number(trimmed(cell));
}

bool is_sentence(std::string_view cell) {
  cell = trimmed(cell);
  return cell.size() > 40 || std::ranges::count(cell, ' ') > 2 || cell.ends_with('.') || cell.ends_with("。");
}

struct Header {
  std::string_view line;
  char delimiter = ',';
  Cells names;
};

class RowReader {
 public:
  RowReader(const Source& source, const ReadOptions& options) : source_(source), options_(options) {
    wanted_.push_back(options.text_field.empty() ? "text" : options.text_field);
  }

  void read(char usual, DatasetWriter& writer) {
    while (stream_.text().size() < kMaxHeaderBytes && more()) continue;
    const std::optional<char> given = parse_delimiter(options_);
    delimiters_ = given ? std::string{*given} : std::string{usual, ',', ';', '\t', '|'};
    for (std::string_view rest = stream_.text(); !rest.empty() && lines_.size() < kLinesSearched;) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      if (line.find_first_not_of(delimiters_ + ' ') != std::string_view::npos) lines_.push_back(line);
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    }
    if (lines_.empty() && ended_) return;
    if (lines_.empty()) refuse_header(message("only_empty_rows", "it starts with empty rows only"));

    const std::optional<Header> named = find_named_header();
    header_ = named ? *named : first_line_as_header();
    if (header_.names.size() > kMaxColumns) {
      fail(ErrorKind::too_large, "too_many_columns", "{file} is over the limit of {limit} columns.", source_.label,
           with_commas(kMaxColumns));
    }
    const size_t header_end = header_.line.end() - stream_.text().begin();
    quoted_ = header_.delimiter == ',' || scan_quotes(header_end);
    stream_.drop(header_end);
    const std::vector<int> columns = choose_columns(writer);
    const auto write = [&](Row cells) {
      for (size_t at = 0; at < cells.size(); ++at) writer.append_line(unspaced(cells[at], columns[at]));
      writer.end_record();
    };
    size_t taken = 0;
    do {
      taken = parse(columns, write);
      stream_.drop(taken);
    } while (taken > 0 || more());
    if (!trimmed(stream_.text()).empty()) {
      source_.refuse("quote_not_closed", "{file} has a quote in the row at line {line} that is never closed.",
                     stream_.line_at());
    }
  }

 private:
  // Arrow leaves a row unread until its line ends, so the file's end counts as one more newline.
  bool more() {
    if (stream_.more_of_record()) return true;
    if (std::exchange(ended_, true)) return false;
    stream_.end_line();
    return true;
  }

  // One stray quote mark anywhere decides how all are read, so this reads the whole file.
  bool scan_quotes(size_t header_end) const {
    TextStream rows(source_, options_.encoding);
    while (rows.text().size() < header_end && rows.more()) continue;
    rows.drop(std::min(header_end, rows.text().size()));
    return has_quoted_cells(source_, rows, header_.line, header_.delimiter, header_.names.size());
  }

  // In a table whose header is like "id, text", the space belongs to the delimiter.
  std::string_view unspaced(std::string_view value, int column) const {
    if (!header_.names[column].starts_with(' ') || header_.names[0].starts_with(' ')) return value;
    if (value.starts_with(" \"")) {
      source_.refuse("space_before_quote", "{file} has spaces between its delimiters and quotes. Remove them.");
    }
    return value.substr(value.starts_with(' ') ? 1 : 0);
  }

  bool is_wanted(std::string_view name) const {
    return std::ranges::any_of(wanted_, [&](const std::string& wanted) { return same_name(name, wanted); });
  }

  // The first line that names the wanted field, below any titles: lines that fill at most one cell.
  std::optional<Header> find_named_header() const {
    std::string possible = delimiters_;
    for (const std::string_view line : lines_) {
      for (const char delimiter : std::string(possible)) {
        const Cells cells = split(line, delimiter);
        if (std::ranges::any_of(cells, [&](const auto& cell) { return is_wanted(cell); })) {
          if (filled(cells) == 1 && line.data() != lines_[0].data() && options_.text_field.empty()) {
            refuse_header(message("header_or_title", "it may be its first line, or 'text' below a title"));
          }
          return Header{line, delimiter, cells};
        }
        if (filled(cells) > 1) std::erase(possible, delimiter);
      }
    }
    return std::nullopt;
  }

  Header first_line_as_header() const {
    Header best{lines_[0], delimiters_[0], {}};
    for (const char delimiter : delimiters_) {
      Cells cells = split(lines_[0], delimiter);
      if (cells.size() > best.names.size()) best = {lines_[0], delimiter, std::move(cells)};
    }
    if (best.names.empty()) refuse_header(message("header_open_quote", "its first line has an open quote"));
    if (!options_.text_field.empty()) return best;

    if (starts_with_title(best)) refuse_header(message("header_is_title", "its first line seems to be a title"));
    if (std::ranges::any_of(best.names, [](const auto& name) { return is_number(name) || is_sentence(name); })) {
      refuse_header(message("header_is_data", "its first line, '{line}', seems to be a title or data",
                            printable(lines_[0], 100)));
    }
    return best;
  }

  // A title is one cell, above two lines that some delimiter splits into the same number of cells.
  bool starts_with_title(const Header& first) const {
    if (lines_.size() < 3 || filled(first.names) > 1 || first.names[0].empty()) return false;
    return std::ranges::any_of(delimiters_, [&](char delimiter) {
      const Cells second = split(lines_[1], delimiter);
      return filled(second) > 1 && second.size() == split(lines_[2], delimiter).size();
    });
  }

  // Unless a column has the wanted name, the rows that are read so far tell which ones hold text.
  std::vector<int> choose_columns(DatasetWriter& writer) const {
    std::vector<bool> has_text;
    for (const std::string& name : header_.names) has_text.push_back(is_wanted(name));
    if (std::ranges::count(has_text, true) == 0) {
      parse({}, [&](Row cells) {
        for (size_t at = 0; at < cells.size(); ++at) has_text[at] = has_text[at] || is_text(cells[at]);
      });
    }
    RecordTree header;
    header.open(RecordTree::Kind::object, "");
    for (size_t at = 0; at < has_text.size(); ++at) {
      header.add(has_text[at] ? RecordTree::Kind::string : RecordTree::Kind::other, header_.names[at]);
    }
    header.close();
    const auto place = [] { return message("in_its_header", "in its header"); };
    return FieldReader(source_, options_, writer, place).choose_columns(header);
  }

  size_t parse(const std::vector<int>& columns, std::function<void(Row)> visit) const {
    const std::string_view text = stream_.text();
    const auto ragged = [&](std::string_view row, int cells) {
      if (trimmed(row).find_first_not_of(header_.delimiter) == std::string_view::npos) return;
      source_.refuse("ragged_row",
                     "{file} has a row at line {line} whose number of cells is {cells}, not its header's {columns}. "
                     "Check its delimiters and quotes, and remove any title or note.",
                     stream_.line_at(row.data() - text.data()), cells, header_.names.size());
    };
    const int width = static_cast<int>(header_.names.size());
    return module_table<TablesModule>().read_csv(
        {text, header_.delimiter, quoted_, width, columns, std::move(visit), ragged});
  }

  [[noreturn]] void refuse_header(const Message& cause) const {
    source_.refuse("no_clear_header",
                   "{file} has no clear header row: {cause}. Start the file with its columns' names, or name the one "
                   "that holds the text with --text-field.",
                   cause);
  }

  const Source& source_;
  const ReadOptions& options_;
  TextStream stream_{source_, options_.encoding};
  std::vector<std::string> wanted_ = text_paths(options_);  // The names that the text's column may have.
  bool ended_ = false;
  bool quoted_ = true;
  std::string delimiters_;
  std::vector<std::string_view> lines_;  // The first lines that are not empty. Valid until the stream moves on.
  Header header_;
};

}  // namespace

std::optional<char> parse_delimiter(const ReadOptions& options) {
  const std::string& given = options.delimiter;
  if (given.empty()) return std::nullopt;
  if (given == "\\t" || lower_case(given) == "tab") return '\t';
  if (given.size() == 1 && given[0] > 0 && given.find_first_of("\"\r\n") == std::string::npos) return given[0];
  fail_field("delimiter", "bad_delimiter",
             "The delimiter must be one ASCII character other than a quote, or 'tab', not '{value}'.",
             printable(given));
}

void read_csv(const Source& source, const ReadOptions& options, char usual, DatasetWriter& writer) {
  RowReader(source, options).read(usual, writer);
}

}  // namespace spikefit::text
