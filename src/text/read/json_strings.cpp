#include "text/read/json_strings.h"

#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>

#include "text/utf8.h"

namespace spikefit::text {
namespace {

// Takes a "\u" and its four digits off the start of `rest`.
std::optional<uint32_t> take_code_unit(std::string_view& rest) {
  constexpr size_t kSize = 6;
  uint32_t unit = 0;
  if (rest.size() < kSize || !rest.starts_with("\\u")) return std::nullopt;
  if (std::from_chars(rest.data() + 2, rest.data() + kSize, unit, 16).ptr != rest.data() + kSize) return std::nullopt;
  rest.remove_prefix(kSize);
  return unit;
}

}  // namespace

bool JsonStrings::take_from(std::string_view json) {
  structure_.clear();
  decoded_.clear();
  ends_.clear();
  given_ = 0;
  for (size_t quote = json.find('"'); quote != std::string_view::npos; quote = json.find('"')) {
    structure_.append(json.substr(0, quote + 1)).push_back('"');
    json.remove_prefix(quote + 1);
    if (!decode_string(json)) return false;
    ends_.push_back(decoded_.size());
  }
  structure_ += json;
  return true;
}

std::string_view JsonStrings::next() {
  const size_t start = given_ == 0 ? 0 : ends_[given_ - 1];
  return std::string_view(decoded_).substr(start, ends_.at(given_++) - start);
}

// Takes the string and its closing quote off the start of `rest`.
bool JsonStrings::decode_string(std::string_view& rest) {
  const auto is_special = [](unsigned char byte) { return byte == '"' || byte == '\\' || byte < ' '; };
  do {
    const auto plain = static_cast<size_t>(std::find_if(rest.begin(), rest.end(), is_special) - rest.begin());
    decoded_ += rest.substr(0, plain);
    rest.remove_prefix(plain);
    if (rest.starts_with('"')) {
      rest.remove_prefix(1);
      return true;
    }
  } while (decode_escape(rest));
  return false;
}

bool JsonStrings::decode_escape(std::string_view& rest) {
  constexpr std::string_view kLetters = "n\"\\/bfrt";
  constexpr std::string_view kMeanings = "\n\"\\/\b\f\r\t";
  if (rest.size() < 2 || rest[0] != '\\') return false;
  if (const size_t letter = kLetters.find(rest[1]); letter != std::string_view::npos) {
    decoded_ += kMeanings[letter];
    rest.remove_prefix(2);
    return true;
  }
  const std::optional<uint32_t> first = take_code_unit(rest);
  if (!first || U16_IS_TRAIL(*first)) return false;
  uint32_t character = *first;
  if (U16_IS_LEAD(character)) {
    const std::optional<uint32_t> second = take_code_unit(rest);
    if (!second || !U16_IS_TRAIL(*second)) return false;
    character = U16_GET_SUPPLEMENTARY(character, *second);
  }
  std::array<uint8_t, kMaxCharacterBytes> bytes{};
  size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, character);  // NOLINT
  decoded_.append(reinterpret_cast<const char*>(bytes.data()), size);
  return true;
}

}  // namespace spikefit::text
