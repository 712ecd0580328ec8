#include "request/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>

#include "base/spelling.h"

namespace spikefit {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::optional<double> number_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_string()) return {};
  std::string_view text = trimmed(value.get_ref<const std::string&>());
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return {};
  return number;
}

bool matches_pattern(const Field& field, const std::string& text) {
  static const auto patterns = [] {
    std::map<std::string_view, std::regex> compiled;
    for (const Field& each : request_fields()) {
      if (each.type == FieldType::text) compiled.emplace(each.name, std::string(each.pattern));
    }
    return compiled;
  }();
  return std::regex_match(text, patterns.at(field.name));
}

// The strict writer refuses bytes that are not UTF-8, which a flag can hold.
bool is_utf8(const Json& text) {
  try {
    return !text.dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

template <typename T>
  requires std::is_arithmetic_v<T>
bool read(const Field& field, const Json& value, T& into) {
  const std::optional<double> number = number_in(value);
  if (!number || !(*number >= field.minimum && *number <= field.maximum)) return false;
  if (field.above_minimum && *number == field.minimum) return false;
  if (std::is_integral_v<T> && *number != std::floor(*number)) return false;
  into = static_cast<T>(*number);
  return true;
}

template <typename T>
  requires std::is_enum_v<T>
bool read(const Field& field, const Json& value, T& into) {
  if (!value.is_string()) return false;
  const std::string name = lower_case(trimmed(value.get_ref<const std::string&>()));
  const auto found = std::ranges::find(field.choices, name, lower_case);
  if (found == field.choices.end()) return false;
  into = static_cast<T>(found - field.choices.begin());
  return true;
}

bool read(const Field& field, const Json& value, std::string& into) {
  if (!value.is_string() || !is_utf8(value)) return false;
  const auto& text = value.get_ref<const std::string&>();
  const auto characters = std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
  if (static_cast<double>(characters) > field.maximum || !matches_pattern(field, text)) return false;
  into = text;
  return true;
}

template <typename T>
bool read(const Field& field, const Json& value, std::optional<T>& into) {
  into.reset();
  return value.is_null() ? field.nullable : read(field, value, into.emplace());
}

template <typename T>
Json written(const Field& field, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return field.choices.at(static_cast<size_t>(value));
  } else {
    return value;
  }
}

template <typename T>
Json written(const Field& field, const std::optional<T>& value) {
  return value ? written(field, *value) : Json();
}

}  // namespace

bool set_field(Request& request, const Field& field, const Json& value) {
  return std::visit([&](auto member) { return read(field, value, request.*member); }, field.member);
}

Json get_field(const Request& request, const Field& field) {
  return std::visit([&](auto member) { return written(field, request.*member); }, field.member);
}

}  // namespace spikefit
