#include "text/read/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/spelling.h"
#include "text/read/field_kinds.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using Kind = RecordTree::Kind;
using Value = RecordTree::Value;

constexpr std::string_view kUsualField = "text";
constexpr size_t kMostListed = 30;

// A value that ends a path: one with no fields of its own, or a conversation.
struct Leaf {
  std::string path;
  Value value;
};

// The distinct paths in a record whose values `wanted` accepts, in order, up to a few more than a message lists.
class Leaves {
 public:
  using Test = std::function<bool(Value value, std::string_view path)>;

  Leaves(Value record, Test wanted) : wanted_(std::move(wanted)) { add_children(record, ""); }

  std::vector<Leaf> all;

 private:
  void add_children(Value parent, std::string_view dot) {
    constexpr size_t kLongestPath = 1024;
    const size_t size = path_.size();
    for (const Value value : parent) {
      if (all.size() > kMostListed) return;
      if (parent.is(Kind::object)) path_.append(dot).append(value.name().substr(0, kLongestPath));
      if (!wanted_(value, path_)) {
        add_children(value, ".");
      } else if (std::ranges::find(all, path_, &Leaf::path) == all.end()) {
        all.push_back({path_, value});
      }
      path_.resize(size);
    }
  }

  Test wanted_;
  std::string path_;
};

std::string_view last_name(std::string_view path) { return path.substr(path.rfind('.') + 1); }

std::optional<size_t> as_index(std::string_view name) {
  size_t index = 0;
  const auto [end, error] = std::from_chars(name.begin(), name.end(), index);
  return error == std::errc() && end == name.end() ? std::optional(index) : std::nullopt;
}

bool has_string(Value value) {
  for (const Value inner : value) {
    if (has_string(inner)) return true;
  }
  return value.is(Kind::string);
}

int position_of(Value field, Value record) {
  int position = 0;
  for (Value other = record.begin(); other != field; ++other) ++position;
  return position;
}

}  // namespace

std::vector<std::string> text_paths(const ReadOptions& options) {
  std::vector<std::string> paths;
  const std::string_view list = options.text_field;
  for (size_t start = 0; !list.empty() && start <= list.size();) {
    const std::string_view path = list.substr(start, list.find(',', start) - start);
    if (trimmed(path).empty()) {
      fail_field("text_field", "text_field_empty", "The text field '{value}' lists an empty name.", printable(list));
    }
    paths.emplace_back(trimmed(path));
    start += path.size() + 1;
  }
  return paths;
}

void FieldReader::read(const RecordTree& record, bool whole_file) {
  if (record.overflowed()) {
    fail(ErrorKind::too_large, "record_too_complex",
         "{file} has a record {place} that is over the limit of {limit} values, or of 2 GiB.", source_.label, place_(),
         with_commas(RecordTree::kMaxValues));
  }
  const Value root = record.root();
  record_ = root;
  if (!options_.text_field.empty()) {
    use_given_paths(root);
  } else if (!use_default_path(root)) {
    return writer_.end_record();
  }
  if (!follow(root, cursors_, whole_file)) refuse_missing(paths_.back());
  whole_file ? writer_.end_document() : writer_.end_record();
}

void FieldReader::finish() const {
  if (options_.text_field.empty()) return;
  for (size_t path = 0; path < paths_.size(); ++path) {
    if (!found_[path] && record_) {
      refuse(message("field_in_no_record", "{file} has no record with the field '{field}'.", source_.label,
                     printable(paths_[path])));
    }
  }
}

std::vector<int> FieldReader::choose_columns(const RecordTree& header) {
  const Value root = header.root();
  record_ = root;
  if (options_.text_field.empty()) {
    use_default_path(root);
  } else {
    use_given_paths(root);
  }
  std::vector<int> positions;
  for (const std::string& path : paths_) {
    const std::optional<Value> column = child(root, path);
    if (!column) refuse_missing(path);
    positions.push_back(position_of(*column, root));
  }
  return positions;
}

std::vector<int> FieldReader::needed_columns(const RecordTree& schema) {
  const Value root = schema.root();
  record_ = root;
  std::vector<int> positions;
  if (options_.text_field.empty() && !child(root, kUsualField)) {
    int position = 0;
    for (const Value column : root) {
      if (has_string(column)) positions.push_back(position);
      ++position;
    }
    if (positions.empty()) refuse_missing(kUsualField);
  } else {
    options_.text_field.empty() ? use_paths({std::string(kUsualField)}) : use_given_paths(root);
    for (const std::string& path : paths_) {
      const std::optional<Step> first = step(root, path);
      if (!first) refuse_missing(path);
      if (!has_string(first->value)) refuse_not_text(path);
      positions.push_back(position_of(first->value, root));
    }
  }
  record_.reset();
  return positions;
}

void FieldReader::use_paths(std::vector<std::string> paths) {
  paths_ = std::move(paths);
  found_.assign(paths_.size(), false);
  cursors_.clear();
  for (size_t path = 0; path < paths_.size(); ++path) {
    cursors_.push_back({paths_[path], path});
    if (!is_chat_ || path > 0) writer_.note_field(paths_[path]);
  }
}

// A field may have a comma in its own name.
void FieldReader::use_given_paths(Value record) {
  if (!paths_.empty()) return;
  use_paths(child(record, options_.text_field) ? std::vector{options_.text_field} : text_paths(options_));
}

// False for a record that has nothing but nulls where its text might be.
bool FieldReader::use_default_path(Value record) {
  bool is_chat = false;
  const std::optional<std::string> path = default_path(record, is_chat);
  if (!path) return false;
  if (!paths_.empty() && *path == paths_.back()) return true;
  if (!paths_.empty() && !(is_chat && is_chat_)) {
    source_.refuse("text_field_changes",
                   "{file} has its text in '{field}' {place}, and in '{earlier}' before that. Give every record the "
                   "same field, or list both in --text-field.",
                   printable(*path), place_(), printable(paths_.back()));
  }
  is_chat_ = is_chat;
  const std::string beside = path->substr(0, path->size() - last_name(*path).size());
  use_paths(is_chat ? std::vector{beside + "system", *path} : std::vector{*path});
  return true;
}

std::optional<std::string> FieldReader::default_path(Value record, bool& is_chat) const {
  if (child(record, kUsualField)) return std::string(kUsualField);
  const auto is_known = [&](std::string_view path) { return !paths_.empty() && path == paths_.back(); };

  const Leaves chats(record, [](Value value, std::string_view) { return is_conversation(value); });
  is_chat = chats.all.size() == 1;
  if (is_chat && is_conversation_name(last_name(chats.all[0].path))) return chats.all[0].path;

  bool has_null = false;
  const Leaves strings(record, [&](Value value, std::string_view path) {
    if (value.is(Kind::string)) return is_known(path) || !is_timestamp(value.text());
    const bool is_null = value.is(Kind::null) || (value.is(Kind::list) && value.empty());
    has_null = has_null || is_null;
    return is_null ? is_known(path) : is_conversation(value);
  });
  const auto texts =
      std::ranges::count_if(strings.all, [](const Leaf& leaf) { return !is_metadata_name(last_name(leaf.path)); });
  if (is_chat && texts == 1) return chats.all[0].path;
  is_chat = false;
  if (texts == 1 && strings.all.size() == 1) return strings.all[0].path;
  if (has_null && (texts == 0 || (texts == 1 && is_chat_ && step(record, paths_.back())))) return std::nullopt;
  refuse_missing(kUsualField);
}

// An exact name wins over one that differs in letter case or spaces.
std::optional<Value> FieldReader::child(Value parent, std::string_view name) const {
  if (parent.is(Kind::list)) {
    Value element = parent.begin();
    const std::optional<size_t> index = as_index(name);
    for (size_t at = 0; index && at < *index && element != parent.end(); ++at) ++element;
    return index && element != parent.end() ? std::optional(element) : std::nullopt;
  }
  for (const bool exact : {true, false}) {
    std::optional<Value> found;
    for (const Value field : parent) {
      if (exact ? field.name() != name : !same_name(field.name(), name)) continue;
      if (found) {
        refuse(message("field_repeated", "{file} has more than one field '{field}' {place}.", source_.label,
                       printable(name), place_()));
      }
      found = field;
    }
    if (found) return found;
  }
  return std::nullopt;
}

// A field may have a dot in its own name, so the longest name that is there is taken.
std::optional<FieldReader::Step> FieldReader::step(Value parent, std::string_view path) const {
  if (const std::optional<Value> value = child(parent, path)) return Step{*value, std::nullopt};
  for (size_t dot = path.rfind('.'); dot != std::string_view::npos; dot = path.substr(0, dot).rfind('.')) {
    if (const std::optional<Value> value = child(parent, path.substr(0, dot)))
      return Step{*value, path.substr(dot + 1)};
  }
  return std::nullopt;
}

// Writes what the paths lead to, and says whether `value` has any of them. Paths that pass through the same list do
// so together, so that each element's texts stay side by side.
bool FieldReader::follow(Value value, std::span<const Cursor> cursors, bool split) {
  if (value.is(Kind::null)) return true;
  bool found = false;
  if (value.is(Kind::list) && !as_index(cursors[0].rest.substr(0, cursors[0].rest.find('.')))) {
    split = split && !is_conversation(value);
    for (const Value element : value) {
      found = follow(element, cursors, false) || found;
      if (split) writer_.end_record();
    }
    return found || value.empty();
  }
  for (size_t at = 0; at < cursors.size(); ++at) {
    const size_t path = cursors[at].path;
    const std::optional<Step> next = step(value, cursors[at].rest);
    if (!next) continue;
    if (!next->rest) {
      const bool is_system_prompt = is_chat_ && path == 0;
      if (!write(next->value, split && !is_system_prompt) && !is_system_prompt) refuse_not_text(paths_[path]);
      found_[path] = found = true;
      continue;
    }
    std::vector<Cursor> together{{*next->rest, path}};
    for (; at + 1 < cursors.size(); ++at) {
      const std::optional<Step> other = step(value, cursors[at + 1].rest);
      if (!other || other->value != next->value || !other->rest) break;
      together.push_back({*other->rest, cursors[at + 1].path});
    }
    found = follow(next->value, together, split) || found;
  }
  return found;
}

// False if the value is not text.
bool FieldReader::write(Value value, bool split) {
  if (value.is(Kind::string)) {
    writer_.append_line(value.text());
  } else if (is_conversation(value) || is_turn_or_part(value)) {
    for_each_utterance(value, [&](std::string_view text) { writer_.append_line(text); });
  } else if (value.is(Kind::list)) {
    for (const Value element : value) {
      if (!write(element, false)) return false;
      if (split) writer_.end_record();
    }
  } else {
    return value.is(Kind::null);
  }
  return true;
}

void FieldReader::refuse(const Message& problem) const {
  const Value record = record_.value();  // NOLINT(bugprone-unchecked-optional-access): each caller has set it.
  std::vector<Leaf> leaves = Leaves(record, [](Value value, std::string_view) { return value.empty(); }).all;
  if (leaves.size() > kMostListed) {
    leaves = Leaves(record, [](Value value, std::string_view) { return value.is(Kind::string); }).all;
  }
  std::string list;
  for (size_t at = 0; at < std::min(leaves.size(), kMostListed); ++at) {
    list += fmt::format("{}'{}'", at > 0 ? ", " : "", printable(leaves[at].path, 100));
  }
  if (leaves.size() > kMostListed) list += ", …";
  if (list.empty()) list = "-";
  if (!has_string(record)) {
    fail(ErrorKind::invalid_request, "no_string_field", "{problem} Its fields are: {fields}. None of them holds text.",
         problem, list);
  }
  fail(ErrorKind::invalid_request, "text_field_needed",
       "{problem} Its fields are: {fields}. Name the one that holds the text with --text-field, or several with "
       "commas between them.",
       problem, list);
}

void FieldReader::refuse_missing(std::string_view path) const {
  refuse(message("field_missing", "{file} has no field '{field}' {place}.", source_.label, printable(path), place_()));
}

void FieldReader::refuse_not_text(std::string_view path) const {
  refuse(message("field_not_text", "{file} has no string in the field '{field}' {place}.", source_.label,
                 printable(path), place_()));
}

}  // namespace spikefit::text
