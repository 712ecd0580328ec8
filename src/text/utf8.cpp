#include "text/utf8.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace spikefit::text {
namespace {

// Moves `at` past one character, and returns it; negative for bytes that are not one. The macro needs no library.
UChar32 next_character(std::string_view text, size_t& at) {
  UChar32 character = 0;
  U8_NEXT(reinterpret_cast<const uint8_t*>(text.data()), at, text.size(), character);  // NOLINT
  return character;
}

}  // namespace

size_t valid_prefix(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    if (uint64_t word = 0; at + sizeof(word) <= bytes.size()) {
      std::memcpy(&word, bytes.data() + at, sizeof(word));
      if ((word & 0x8080808080808080) == 0) {
        at += sizeof(word);
        continue;
      }
    }
    if (const size_t start = at; next_character(bytes, at) < 0) return start;
  }
  return bytes.size();
}

size_t character_start(std::string_view text, size_t at) {
  if (at >= text.size()) return text.size();
  while (at > 0 && U8_IS_TRAIL(text[at])) --at;
  return at;
}

std::string repaired(std::string_view bytes) {
  std::string text;
  for (size_t at = 0; at < bytes.size();) {
    const size_t start = at;
    const bool valid = next_character(bytes, at) >= 0;
    text += valid ? bytes.substr(start, at - start) : kReplacement;
  }
  return text;
}

std::string printable(std::string_view bytes, size_t limit) {
  const std::string_view start = bytes.substr(0, character_start(bytes, limit));
  std::string text;
  for (size_t at = 0; at < start.size();) {
    const size_t first = at;
    const UChar32 character = next_character(start, at);
    const bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    text += character < 0 ? kReplacement : control ? "?" : start.substr(first, at - first);
  }
  return start.size() < bytes.size() ? text + "…" : text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

size_t count_newlines(std::string_view text) {
  // A fixed run with a one-byte sum is the shape that compilers turn into vector code.
  constexpr size_t kRun = 128;
  size_t total = 0;
  for (; text.size() >= kRun; text.remove_prefix(kRun)) {
    uint8_t sum = 0;
    for (size_t i = 0; i < kRun; ++i) sum += text[i] == '\n' ? 1 : 0;
    total += sum;
  }
  return total + static_cast<size_t>(std::ranges::count(text, '\n'));
}

}  // namespace spikefit::text
