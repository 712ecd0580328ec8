#pragma once

// Builds the Messages of errors and notes:
//
//   message("file_missing", "{path} is missing: {cause:.200}", path.string(), error.message())
//
// The sentence names its arguments, in the order in which they are passed; a name may appear again. After a colon
// comes a format of the fmt library. The compiler checks that there is one argument for each name.

#include <fmt/base.h>

#include <array>
#include <span>
#include <string_view>
#include <type_traits>

#include "spikefit/error.h"

template <>
struct fmt::formatter<spikefit::Message> : fmt::formatter<fmt::string_view> {
  format_context::iterator format(const spikefit::Message& message, format_context& context) const;
};

namespace spikefit {

// Calls `on_text(text)` for each run of plain text, and `on_field(name, format)` for each pair of braces. Doubled
// braces stand for one.
template <typename OnText, typename OnField>
constexpr void split_sentence(std::string_view rest, OnText on_text, OnField on_field) {
  for (size_t at = rest.find_first_of("{}"); at != rest.npos; at = rest.find_first_of("{}")) {
    const bool doubled = rest.substr(at + 1).starts_with(rest[at]);
    on_text(rest.substr(0, doubled ? at + 1 : at));
    const size_t end = doubled ? at + 1 : rest.find('}', at);
    if (!doubled) {
      const std::string_view field = rest.substr(at + 1, end - at - 1);
      const std::string_view name = field.substr(0, field.find(':'));
      on_field(name, field.substr(name.size()));
    }
    rest = rest.substr(end + 1);
  }
  on_text(rest);
}

// A sentence that is known, when it compiles, to have `Count` named arguments.
template <size_t Count>
struct Sentence {
  std::string_view text;
  std::array<std::string_view, Count> names;

  consteval Sentence(const char* sentence) : text(sentence) {
    size_t found = 0;
    const auto add = [&](std::string_view name, std::string_view) {
      if (name.empty()) throw std::logic_error("An argument has no name.");
      for (size_t earlier = 0; earlier < found; ++earlier) {
        if (names.at(earlier) == name) return;
      }
      names.at(found++) = name;
    };
    split_sentence(text, [](std::string_view) {}, add);
    if (found != Count) throw std::logic_error("The sentence has fewer names than arguments.");
  }
};

// `nested` has, for each argument, its address if it is a Message, and null otherwise.
Message format_message(std::string_view code, std::string_view sentence, std::span<const std::string_view> names,
                       fmt::format_args values, std::span<const Message* const> nested);

template <typename... Args>
Message message(std::string_view code, Sentence<sizeof...(Args)> sentence, const Args&... args) {
  [[maybe_unused]] const auto if_message = []<typename T>(const T& value) -> const Message* {
    if constexpr (std::is_same_v<T, Message>) return &value;
    return nullptr;
  };
  const std::array<const Message*, sizeof...(Args)> nested = {if_message(args)...};
  return format_message(code, sentence.text, sentence.names, fmt::make_format_args(args...), nested);
}

}  // namespace spikefit
