#pragma once

#include <functional>
#include <string_view>

#include "text/read/record_tree.h"

// What a field's name or value shows it to be.
namespace spikefit::text {

// Whether two names are the same but for letter case and the spaces around them.
bool same_name(std::string_view first, std::string_view second);

// Whether this names something about a record, such as its id, address or label, and not its text.
bool is_metadata_name(std::string_view name);

// Whether this is an ISO 8601 date, with or without a time.
bool is_timestamp(std::string_view text);

// Whether this is one of the usual names for a conversation, such as `messages`.
bool is_conversation_name(std::string_view name);

// Whether this is a list of turns, each an object with a speaker and what was said. Under one of the usual names, a
// list of strings, an empty list and a null count too.
bool is_conversation(RecordTree::Value value);

// Whether this object is a turn, or one part of a turn's content: {"type": "text", "text": "…"}.
bool is_turn_or_part(RecordTree::Value value);

// Gives the text of a conversation, a turn or a part, in order. Speakers, images and tool calls are not text.
void for_each_utterance(RecordTree::Value value, const std::function<void(std::string_view)>& take);

}  // namespace spikefit::text
