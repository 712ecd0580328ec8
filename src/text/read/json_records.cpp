#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "text/read/fields.h"
#include "text/read/json_strings.h"
#include "text/read/records.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using Kind = RecordTree::Kind;

constexpr size_t kNoEnd = std::string_view::npos;

// Calls `visit(at)` for each byte outside the strings of some JSON, until that returns true. Gives that byte's
// position, or that of a line break inside a string, which no JSON has.
template <typename Visit>
size_t find_outside_strings(std::string_view json, Visit visit) {
  bool quoted = false;
  for (size_t at = 0; at < json.size(); ++at) {
    const char byte = json[at];
    if (byte == '"') {
      quoted = !quoted;
    } else if (quoted ? byte == '\n' : visit(at)) {
      return at;
    } else if (quoted && byte == '\\') {
      ++at;
    }
  }
  return kNoEnd;
}

int nesting(char byte) { return byte == '{' || byte == '[' ? 1 : byte == '}' || byte == ']' ? -1 : 0; }

// These three find where a record ends. The parser then judges all that comes before.
size_t line_end(std::string_view text) { return text.find('\n'); }

size_t element_end(std::string_view text) {
  int64_t depth = 0;
  return find_outside_strings(text, [&](size_t at) {
    if (depth <= 0 && (text[at] == ',' || text[at] == ']')) return true;
    depth += nesting(text[at]);
    return false;
  });
}

size_t object_end(std::string_view text) {
  int64_t depth = 0;
  const size_t last = find_outside_strings(text, [&](size_t at) { return (depth += nesting(text[at])) <= 0; });
  return last == kNoEnd ? last : last + 1;
}

// Python writes NaN, Infinity and -Infinity, which JSON lacks and the parser has no option for. Each becomes null,
// since pandas also writes NaN for a missing string.
std::string with_nulls_for_non_numbers(std::string_view json) {
  std::string plain;
  size_t copied = 0;
  find_outside_strings(json, [&](size_t at) {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (at < copied || !json.substr(at).starts_with(word)) continue;
      plain.append(json.substr(copied, at - copied)).append("null");
      copied = at + word.size();
    }
    return false;
  });
  return plain.append(json.substr(copied));
}

class RecordParser final : public nlohmann::json_sax<Json> {
 public:
  // False, with the fault set, unless `json` is one object.
  bool parse(std::string_view json) {
    strings_are_apart_ = strings_.take_from(json);
    if (!strings_are_apart_) return parse_strictly(with_nulls_for_non_numbers(json));
    // No string that is valid has a line break in it, so the structure has the same lines.
    const std::string_view structure = strings_.structure();
    return parse_strictly(structure) || parse_strictly(with_nulls_for_non_numbers(structure));
  }

  RecordTree record;
  int64_t fields = 0;  // At the top level.
  Message fault;
  int64_t fault_lines = 0;  // How many lines of the record come before the fault.
  bool cut_off = false;     // The fault is that the record ends too soon.

  bool null() override { return add(Kind::null); }
  bool string(std::string& text) override { return add(Kind::string, strings_are_apart_ ? strings_.next() : text); }
  bool boolean(bool) override { return add(Kind::other); }
  bool number_integer(number_integer_t) override { return add(Kind::other); }
  bool number_unsigned(number_unsigned_t) override { return add(Kind::other); }
  bool number_float(number_float_t, const std::string&) override { return add(Kind::other); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open(Kind::object); }
  bool start_array(size_t) override { return inside_object() && open(Kind::list); }
  bool end_array() override { return end_object(); }
  bool end_object() override {
    record.close();
    --depth_;
    return true;
  }

  bool key(std::string& name) override {
    key_ = strings_are_apart_ ? strings_.next() : name;
    return depth_ > 1 || ++fields <= kMaxJsonKeys ||
           stop(message("record_too_wide", "it has over {limit} fields", kMaxJsonKeys));
  }

  bool parse_error(size_t position, const std::string&, const Json::exception& error) override {
    // As in "[...] parse error at line 1, column 9: syntax error while parsing value - invalid literal; last read: ..."
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    const size_t dash = cause.find(" - ");
    return stop(
        message("json_syntax", "{cause}", printable(dash == std::string::npos ? cause : cause.substr(dash + 3), 120)),
        position - 1);
  }

 private:
  bool parse_strictly(std::string_view json) {
    json_ = json;
    record.clear();
    strings_.rewind();
    key_.clear();
    depth_ = fields = 0;
    return Json::sax_parse(json, this);
  }

  bool stop(Message cause, size_t offset = 0) {
    fault = std::move(cause);
    fault_lines = static_cast<int64_t>(count_newlines(json_.substr(0, offset)));
    cut_off = offset >= json_.size();
    return false;
  }

  bool inside_object() {
    return depth_ > 0 ||
           stop(message("record_not_object", "each record must be an object, such as {{\"text\": \"…\"}}"));
  }

  bool add(Kind kind, std::string_view text = {}) {
    record.add(kind, key_, text);
    key_.clear();
    return inside_object();
  }

  bool open(Kind kind) {
    record.open(kind, key_);
    key_.clear();
    ++depth_;
    return true;
  }

  JsonStrings strings_;
  bool strings_are_apart_ = false;  // Otherwise one is broken, and the parser reads them to find the fault.
  std::string_view json_;
  std::string key_;  // Of the value that comes next. It is empty inside a list.
  int64_t depth_ = 0;
};

class JsonReader {
 public:
  JsonReader(const Source& source, const ReadOptions& options, DatasetWriter& writer)
      : source_(source),
        stream_(source, options.encoding),
        fields_(source, options, writer, [this] { return message("at_line", "at line {line}", line_); }) {}

  void read() {
    if (!skip_space()) return;
    if (stream_.text()[0] == '[') {
      read_array();
    } else {
      read_objects();
    }
    fields_.finish();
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
      if (!skip_space() || stream_.text()[0] == ']') continue;
      parse_next(element_end);
      fields_.read(parser_.record);
    } while (stream_.text().starts_with(','));
    if (stream_.text().empty()) refuse(stream_.line_at(), message("array_cut_off", "the array is cut off"));
    stream_.drop(1);
    if (!skip_space()) return;
    refuse(stream_.line_at(),
           message("more_after_array", "there is more after the array, and each line of JSON Lines must be an object"));
  }

  // If the first object takes more than a line, any may. Otherwise a line that is cut off is refused as that.
  void read_objects() {
    const std::string_view first_line = next_record(line_end);
    const bool indented = !parser_.parse(first_line) && parser_.cut_off;
    for (bool first = true, more = true; more; first = false) {
      parse_next(indented ? object_end : line_end);
      more = skip_space();
      fields_.read(parser_.record, first && !more && !is_named_json_lines(source_.name));
    }
  }

  std::string_view next_record(size_t (*find_end)(std::string_view)) {
    size_t end = find_end(stream_.text());
    while (end == kNoEnd && stream_.more_of_record()) end = find_end(stream_.text());
    return stream_.text().substr(0, end);
  }

  void parse_next(size_t (*find_end)(std::string_view)) {
    const std::string_view record = next_record(find_end);
    line_ = stream_.line_at();
    if (!parser_.parse(record)) refuse(line_ + parser_.fault_lines, parser_.fault);
    stream_.drop(record.size());
  }

  [[noreturn]] void refuse(int64_t line, const Message& cause) const {
    source_.refuse("broken_json", "{file} has broken JSON at line {line}: {cause}.", line, cause);
  }

  const Source& source_;
  TextStream stream_;
  RecordParser parser_;
  FieldReader fields_;
  int64_t line_ = 0;  // Where the present record starts.
};

}  // namespace

bool looks_like_json(std::string_view start) {
  start = trimmed(start);
  const bool in_array = start.starts_with('[');
  if (in_array) start = trimmed(start.substr(1));
  const size_t end = object_end(start);
  RecordParser parser;
  // A long first record may not be here whole.
  if (!parser.parse(start.substr(0, end))) return end == kNoEnd && parser.cut_off && parser.fields > 0;
  const std::string_view after = start.substr(end);
  return in_array || trimmed(after.substr(0, line_end(after))).empty();
}

void read_json_records(const Source& source, const ReadOptions& options, DatasetWriter& writer) {
  JsonReader(source, options, writer).read();
}

}  // namespace spikefit::text
