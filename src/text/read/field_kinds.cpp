#include "text/read/field_kinds.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "base/spelling.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using Kind = RecordTree::Kind;
using Value = RecordTree::Value;
using Names = std::span<const std::string_view>;

constexpr std::string_view kMetadataNames[] = {"id",    "uuid",  "guid",  "uid",      "idx",  "index",    "key",
                                               "url",   "uri",   "link",  "hash",     "sha",  "sha256",   "md5",
                                               "path",  "file",  "lang",  "language", "role", "filename", "file_name",
                                               "label", "split", "model", "category"};
constexpr std::string_view kMetadataEndings[] = {"_id", "-id", " id", "_uuid", "_url", "_hash", "_path"};
constexpr std::string_view kConversationNames[] = {"messages", "conversations", "conversation", "dialogue",
                                                   "dialog",   "turns",         "chat"};
// OpenAI and Anthropic say `role` and `content`, ShareGPT `from` and `value`, and Gemini `role` and `parts`.
constexpr std::string_view kSpeakerNames[] = {"role", "from", "speaker", "sender", "author"};
constexpr std::string_view kContentNames[] = {"text", "content", "value", "parts", "message", "utterance"};
// The `type` of a part has one of these in it, as "input_text" and "tool_use" do.
constexpr std::string_view kPartTypes[] = {"text", "image", "audio", "video", "file", "document", "tool", "thinking"};

bool is_named(std::string_view name, Names names) {
  return std::ranges::any_of(names, [&](std::string_view known) { return same_name(name, known); });
}

bool has_field(Value object, Names names) {
  if (!object.is(Kind::object)) return false;
  for (const Value field : object) {
    if (is_named(field.name(), names)) return true;
  }
  return false;
}

bool is_turn(Value value) { return has_field(value, kSpeakerNames) && has_field(value, kContentNames); }

// A table gives every turn all the columns that any turn has, so those that are null or empty are passed over.
std::optional<Value> content_of(Value object) {
  for (const std::string_view name : kContentNames) {
    for (const Value field : object) {
      if (same_name(field.name(), name) && (!field.text().empty() || !field.empty())) return field;
    }
  }
  return std::nullopt;
}

}  // namespace

bool same_name(std::string_view first, std::string_view second) {
  const auto folded = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(trimmed(first), trimmed(second), {}, folded, folded);
}

bool is_metadata_name(std::string_view name) {
  const std::string word = lower_case(trimmed(name));
  return std::ranges::count(kMetadataNames, word) > 0 || name.ends_with("Id") ||
         std::ranges::any_of(kMetadataEndings, [&](std::string_view ending) { return word.ends_with(ending); });
}

bool is_timestamp(std::string_view text) {
  constexpr std::string_view kDate = "0000-00-00";
  constexpr size_t kLongest = 48;
  text = trimmed(text);
  if (text.size() < kDate.size() || text.size() > kLongest) return false;
  for (size_t at = 0; at < kDate.size(); ++at) {
    if (kDate[at] == '-' ? text[at] != '-' : text[at] < '0' || text[at] > '9') return false;
  }
  if (text.ends_with(" UTC") || text.ends_with(" GMT")) text.remove_suffix(4);
  return text.find_first_not_of("0123456789-:.,+ TtZz") == std::string_view::npos;
}

bool is_conversation_name(std::string_view name) { return is_named(name, kConversationNames); }

bool is_conversation(Value value) {
  if (value.is(Kind::null)) return is_conversation_name(value.name());
  if (!value.is(Kind::list)) return false;
  if (value.empty() || value.begin().is(Kind::string)) return is_conversation_name(value.name());
  for (const Value turn : value) {
    if (is_turn(turn)) return true;
  }
  return false;
}

bool is_turn_or_part(Value value) {
  for (const Value field : value) {
    const auto names_type = [&](std::string_view word) { return field.text().find(word) != std::string_view::npos; };
    if (field.name() == "type" && std::ranges::any_of(kPartTypes, names_type)) return true;
  }
  return is_turn(value);
}

void for_each_utterance(Value value, const std::function<void(std::string_view)>& take) {
  if (value.is(Kind::string)) {
    take(value.text());
  } else if (value.is(Kind::list)) {
    for (const Value element : value) for_each_utterance(element, take);
  } else if (const std::optional<Value> content = content_of(value)) {
    for_each_utterance(*content, take);
  }
}

}  // namespace spikefit::text
