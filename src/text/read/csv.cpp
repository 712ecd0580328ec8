#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "text/read/records.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr size_t kLinesSearched = 20;
constexpr size_t kMaxColumns = 16384;
constexpr size_t kMaxHeaderBytes = size_t{256} << 10;

using Cells = std::vector<std::string>;

Cells split(std::string_view line, char delimiter) {
  Cells cells;
  module_table<TablesModule>().read_csv({.text = std::string(line.substr(0, kMaxHeaderBytes)) + "\n",
                                         .delimiter = delimiter,
                                         .visit = [&](int, std::string_view cell) { cells.emplace_back(cell); }});
  return cells;
}

int64_t filled(const Cells& cells) {
  return std::ranges::count_if(cells, [](const std::string& cell) { return !trimmed(cell).empty(); });
}

bool is_number(std::string_view cell) {
  return cell.find_first_not_of("0123456789+-.,:/% eETZ") == std::string_view::npos &&
         cell.find_first_of("0123456789") != std::string_view::npos;
}

// Not empty, and no number, date, truth value or word for a missing one.
bool is_text(std::string_view cell) {
  const std::string word = lower_case(trimmed(cell).substr(0, 64));
  for (const std::string_view other : {"", "true", "false", "na", "n/a", "nan", "null"}) {
    if (word == other) return false;
  }
  return !is_number(word);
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

class Reader {
 public:
  Reader(const Source& source, const ReadOptions& options) : source_(source), options_(options) {}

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
    if (lines_.empty()) refuse_header("it starts with empty rows only");

    const std::optional<Header> named = find_named_header();
    header_ = named ? *named : first_line_as_header();
    if (header_.names.size() > kMaxColumns) {
      fail_uncoded(ErrorKind::too_large, "{} is over the limit of {} columns.", source_.label,
                   with_commas(kMaxColumns));
    }
    stream_.drop(header_.line.end() - stream_.text().begin());
    const int column = choose_column();
    const bool spaced = header_.names[column].starts_with(' ') && !header_.names[0].starts_with(' ');
    size_t taken = 0;
    do {
      taken =
          parse(column, [&](int, std::string_view value) { writer.add_document(spaced ? unspaced(value) : value); });
      stream_.drop(taken);
    } while (taken > 0 || more());
    if (!trimmed(stream_.text()).empty()) {
      source_.refuse(fmt::format("has a quote in the row at line {} that is never closed.", stream_.line_at()));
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

  // As in "id, text": the space belongs to the delimiter.
  std::string_view unspaced(std::string_view value) const {
    if (value.starts_with(" \"")) source_.refuse("has spaces between its delimiters and quotes. Remove them.");
    return value.substr(value.starts_with(' ') ? 1 : 0);
  }

  // The first line that names the wanted field, below any titles: lines that fill at most one cell.
  std::optional<Header> find_named_header() const {
    std::string possible = delimiters_;
    for (const std::string_view line : lines_) {
      for (const char delimiter : std::string(possible)) {
        const Cells cells = split(line, delimiter);
        if (std::ranges::any_of(cells, [&](const auto& cell) { return is_wanted_field(cell, options_); })) {
          if (filled(cells) == 1 && line.data() != lines_[0].data() && options_.text_field.empty()) {
            refuse_header("it may be its first line, or 'text' below a title");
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
    if (best.names.empty()) refuse_header("its first line has an open quote");
    if (!options_.text_field.empty()) return best;

    if (starts_with_title(best)) refuse_header("its first line seems to be a title");
    if (std::ranges::any_of(best.names, [](const auto& name) { return is_number(name) || is_sentence(name); })) {
      refuse_header(fmt::format("its first line, '{}', seems to be a title or data", printable(lines_[0], 100)));
    }
    return best;
  }

  // One cell, above two lines that some delimiter splits alike.
  bool starts_with_title(const Header& first) const {
    if (lines_.size() < 3 || filled(first.names) > 1 || first.names[0].empty()) return false;
    return std::ranges::any_of(delimiters_, [&](char delimiter) {
      const Cells second = split(lines_[1], delimiter);
      return filled(second) > 1 && second.size() == split(lines_[2], delimiter).size();
    });
  }

  // The rows that are read so far tell which columns hold text.
  int choose_column() const {
    std::vector<Column> columns;
    for (const std::string& name : header_.names) columns.push_back({name, is_wanted_field(name, options_)});
    if (std::ranges::none_of(columns, &Column::is_text)) {
      parse(-1, [&](int column, std::string_view value) { columns[column].is_text |= is_text(value); });
    }
    return static_cast<int>(choose_field(columns, options_, source_));
  }

  size_t parse(int column, std::function<void(int, std::string_view)> visit) const {
    const std::string_view text = stream_.text();
    const auto ragged = [&](std::string_view row, int cells) {
      if (trimmed(row).find_first_not_of(header_.delimiter) == std::string_view::npos) return;
      source_.refuse(
          fmt::format("has a row at line {1} whose number of cells is {0}, not its header's {2}. Check the quotes, "
                      "remove any title "
                      "or note, or name the separator with --delimiter.",
                      cells, stream_.line_at(row.data() - text.data()), header_.names.size()));
    };
    const int columns = static_cast<int>(header_.names.size());
    return module_table<TablesModule>().read_csv({text, header_.delimiter, columns, column, std::move(visit), ragged});
  }

  [[noreturn]] void refuse_header(std::string_view cause) const {
    source_.refuse(
        fmt::format("has no clear header row: {}. Start the file with its columns' names, or name the "
                    "one that holds the text with --text-field.",
                    cause));
  }

  const Source& source_;
  const ReadOptions& options_;
  TextStream stream_{source_, options_.encoding};
  bool ended_ = false;
  std::string delimiters_;
  std::vector<std::string_view> lines_;  // The first that are not empty, until the stream moves on.
  Header header_;
};

}  // namespace

std::optional<char> parse_delimiter(const ReadOptions& options) {
  const std::string& given = options.delimiter;
  if (given.empty()) return std::nullopt;
  if (given == "\\t" || lower_case(given) == "tab") return '\t';
  if (given.size() == 1 && given[0] > 0 && given.find_first_of("\"\r\n") == std::string::npos) return given[0];
  throw InvalidRequest("delimiter", fmt::format("The delimiter must be one ASCII character other than a quote, or "
                                                "'tab', not '{}'.",
                                                printable(given)));
}

void read_csv(const Source& source, const ReadOptions& options, char usual, DatasetWriter& writer) {
  Reader(source, options).read(usual, writer);
}

}  // namespace spikefit::text
