#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "text/read/records.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

// The top-level fields of one JSON object. It builds no tree, so nesting costs nothing.
class Fields : public nlohmann::json_sax<Json> {
 public:
  // False, with `fault` set, unless `json` is one object.
  bool parse(std::string_view json) {
    depth_ = 0;
    columns.clear();
    values.clear();
    return Json::sax_parse(json, this);
  }

  std::vector<Column> columns;
  std::vector<std::optional<std::string>> values;  // Empty unless a string.
  std::string fault;
  size_t fault_offset = 0;

  // A null counts as a string that is missing.
  bool null() override { return text_value(nullptr); }
  bool string(std::string& text) override { return text_value(&text); }
  bool boolean(bool) override { return inside_object(); }
  bool number_integer(number_integer_t) override { return inside_object(); }
  bool number_unsigned(number_unsigned_t) override { return inside_object(); }
  bool number_float(number_float_t, const std::string&) override { return inside_object(); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return ++depth_ > 0; }
  bool end_object() override { return --depth_ >= 0; }
  bool start_array(size_t size) override { return inside_object() && start_object(size); }
  bool end_array() override { return end_object(); }

  bool key(std::string& name) override {
    if (depth_ > 1) return true;
    columns.push_back({name, false});
    values.emplace_back();
    return columns.size() <= kMaxJsonKeys || stop(fmt::format("it has over {} fields", kMaxJsonKeys));
  }

  bool parse_error(size_t position, const std::string&, const Json::exception& error) override {
    // As in "[...] parse error at line 1, column 9: syntax error while parsing value - invalid literal; last read: ..."
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    const size_t dash = cause.find(" - ");
    return stop(printable(dash == std::string_view::npos ? cause : cause.substr(dash + 3), 120), position - 1);
  }

 private:
  bool stop(std::string cause, size_t offset = 0) {
    fault = std::move(cause);
    fault_offset = offset;
    return false;
  }
  bool inside_object() { return depth_ > 0 || stop("each record must be an object, such as {\"text\": \"…\"}"); }
  bool text_value(std::string* text) {
    if (depth_ == 1) {
      columns.back().is_text = true;
      if (text != nullptr) values.back() = std::move(*text);
    }
    return inside_object();
  }

  int64_t depth_ = 0;
};

// Where the first "," or "]" outside any string, object or array is. The parser judges all that comes before it.
size_t element_end(std::string_view text) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '"') quoted = !quoted;
    if (quoted) {
      at += byte == '\\' ? 1 : 0;
    } else if (depth <= 0 && (byte == ',' || byte == ']')) {
      return at;
    } else {
      depth += byte == '{' || byte == '[' ? 1 : byte == '}' || byte == ']' ? -1 : 0;
    }
  }
  return std::string_view::npos;
}

size_t line_end(std::string_view text) { return text.find('\n'); }

class Reader {
 public:
  Reader(const Source& source, const ReadOptions& options, DatasetWriter& writer)
      : source_(source), options_(options), writer_(writer), stream_(source, options.encoding) {}

  void read() {
    if (skip_space() && stream_.text()[0] == '[') return read_array();
    while (skip_space()) take(line_end);
  }

 private:
  // False at the end of the file.
  bool skip_space() {
    do {
      stream_.drop(std::min(stream_.text().find_first_not_of(" \t\n"), stream_.text().size()));
    } while (stream_.text().empty() && stream_.more());
    return !stream_.text().empty();
  }

  void read_array() {
    do {
      stream_.drop(1);
      if (skip_space() && stream_.text()[0] != ']') take(element_end);
    } while (stream_.text().starts_with(','));
    if (stream_.text().empty()) refuse(0, "the array is cut off");
    stream_.drop(1);
    if (skip_space()) refuse(0, "there is more after the array, and each line of JSON Lines must be an object");
  }

  void take(size_t (*find_end)(std::string_view)) {
    size_t end = find_end(stream_.text());
    while (end == std::string_view::npos && stream_.more_of_record()) end = find_end(stream_.text());
    const std::string_view record = stream_.text().substr(0, end);
    if (!fields_.parse(record)) refuse(std::min(fields_.fault_offset, record.size()), fields_.fault);
    if (const auto field = choose()) writer_.add_document(fields_.values[*field].value_or(""));
    stream_.drop(record.size());
  }

  // Empty for a record that has only nulls where text might be.
  std::optional<size_t> choose() {
    bool has_null = false;
    bool has_text = false;
    for (size_t i = 0; i < fields_.columns.size(); ++i) {
      Column& column = fields_.columns[i];
      if (column.is_text && !fields_.values[i]) {
        has_null = true;
        column.is_text = column.name == field_ || is_wanted_field(column.name, options_);
      }
      has_text = has_text || column.is_text;
    }
    if (has_null && !has_text) return std::nullopt;
    const std::string place = fmt::format(" at line {}", stream_.line_at());
    const size_t chosen = choose_field(fields_.columns, options_, source_, place);
    const std::string& name = fields_.columns[chosen].name;
    if (field_ && name != *field_ && !(is_wanted_field(name, options_) && is_wanted_field(*field_, options_))) {
      source_.refuse(fmt::format("has its text in '{}'{}, and in '{}' before that. Give every record the same field.",
                                 printable(name), place, printable(*field_)));
    }
    field_ = name;
    return chosen;
  }

  [[noreturn]] void refuse(size_t offset, std::string_view cause) const {
    source_.refuse(fmt::format("has broken JSON at line {}: {}.", stream_.line_at(offset), cause));
  }

  const Source& source_;
  const ReadOptions& options_;
  DatasetWriter& writer_;
  TextStream stream_;
  Fields fields_;
  std::optional<std::string> field_;
};

}  // namespace

bool looks_like_json_lines(std::string_view text) {
  text = trimmed(text);
  const std::string_view line = text.substr(0, line_end(text));
  // A long first line may not be here whole.
  Fields fields;
  return fields.parse(line) || (!fields.columns.empty() && fields.fault_offset >= text.size());
}

void read_json_records(const Source& source, const ReadOptions& options, DatasetWriter& writer) {
  Reader(source, options, writer).read();
}

}  // namespace spikefit::text
