#pragma once

#include <string>
#include <string_view>

namespace spikefit::text {

inline constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
inline constexpr size_t kMaxCharacterBytes = 4;

// The length of the longest start of `bytes` that is whole UTF-8 characters.
size_t valid_prefix(std::string_view bytes);

// The start of the character that holds byte `at`; the size of `text` if `at` is past its end.
size_t character_start(std::string_view text, size_t at);

// With U+FFFD for each piece that is not UTF-8.
std::string repaired(std::string_view bytes);

// For a message: repaired, with "?" for each control character, and cut short if it is long.
std::string printable(std::string_view bytes, size_t limit = 300);

std::string_view trimmed(std::string_view text);

size_t count_newlines(std::string_view text);

}  // namespace spikefit::text
