#include "request/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <regex>

#include "base/message.h"
#include "base/spelling.h"

namespace spikefit {
namespace {

constexpr size_t kMaxFaults = 32;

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

// Compiling a pattern takes far longer than a capacity query, so each is compiled once.
const std::regex& compiled(std::string_view pattern) {
  static std::mutex mutex;
  static std::map<std::string_view, std::regex> patterns;
  const std::lock_guard lock(mutex);
  return patterns.try_emplace(pattern, pattern.begin(), pattern.end()).first->second;
}

// A command-line flag can hold bytes that are not UTF-8. The JSON library's strict writer throws on those.
bool is_utf8(const Json& text) {
  try {
    return !text.dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

std::optional<Json> parse_number(const Field& field, const Json& value) {
  const std::optional<double> number = number_in(value);
  if (!number || !(*number >= field.minimum && *number <= field.maximum)) return {};
  if (field.above_minimum && *number == field.minimum) return {};
  if (field.type == FieldType::number) return Json(*number);
  if (*number != std::floor(*number)) return {};
  return Json(static_cast<int64_t>(*number));
}

std::optional<Json> parse_choice(const Field& field, const Json& value) {
  if (!value.is_string()) return {};
  const std::string name = lower_case(trimmed(value.get_ref<const std::string&>()));
  const auto found = std::ranges::find(field.choices, name, lower_case);
  if (found == field.choices.end()) return {};
  return Json(*found);
}

std::optional<Json> parse_text(const Field& field, const Json& value) {
  if (field.index && value.is_number_integer()) return parse_text(field, value.dump());
  if (!value.is_string()) return {};
  const auto& text = value.get_ref<const std::string&>();
  const auto characters = std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
  if (static_cast<double>(characters) > field.maximum) return {};
  if (!field.pattern.empty() && !(is_utf8(value) && std::regex_match(text, compiled(field.pattern)))) return {};
  return std::make_optional(value);
}

std::optional<Json> parse_boolean(const Json& value) {
  if (value == true || value == "true") return Json(true);
  if (value == false || value == "false") return Json(false);
  return {};
}

std::optional<Json> try_parse(const Field& field, const Json& value) {
  if (value.is_null() && field.nullable) return std::make_optional(value);
  switch (field.type) {
    case FieldType::integer:
    case FieldType::number:
      return parse_number(field, value);
    case FieldType::choice:
      return parse_choice(field, value);
    case FieldType::text:
      return parse_text(field, value);
    case FieldType::boolean:
      return parse_boolean(value);
  }
  return {};
}

Message invalid_value(const Field& field, const Json& value) {
  return message("invalid_value", "{field} must be {valid}, not {value:.60}.", field.name, field.valid_values(),
                 dump_json(value));
}

Message unknown_field(const std::string& name, std::span<const Field> fields) {
  std::vector<std::string_view> known;
  for (const Field& field : fields) known.push_back(field.name);
  const auto nearest = nearest_name(name, known);
  if (!nearest) return message("no_such_field", "Unknown field {field:.60}.", dump_json(name));
  return message("unknown_field", "Unknown field {field:.60}; the nearest is {nearest}.", dump_json(name), *nearest);
}

template <typename T>
void store(const Field& field, const Json& parsed, T& into) {
  if constexpr (std::is_enum_v<T>) {
    into = static_cast<T>(std::ranges::find(field.choices, parsed.get<std::string_view>()) - field.choices.begin());
  } else {
    parsed.get_to(into);
  }
}

template <typename T>
void store(const Field& field, const Json& parsed, std::optional<T>& into) {
  if (parsed.is_null()) return into.reset();
  T value{};
  store(field, parsed, value);
  into = std::move(value);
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

Json parse_value(const Field& field, const Json& value) {
  if (std::optional<Json> parsed = try_parse(field, value)) return std::move(*parsed);
  throw InvalidRequest(std::string(field.name), invalid_value(field, value));
}

Json parse_values(std::span<const Field> fields, const Json& object, InvalidRequest::FieldMessages& faults) {
  Json values = Json::object();
  for (const auto& [name, value] : object.items()) {
    if (faults.size() >= kMaxFaults) break;
    const auto field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end()) {
      faults[name.substr(0, 60)] = unknown_field(name, fields);
    } else if (std::optional<Json> parsed = try_parse(*field, value)) {
      values[name] = std::move(*parsed);
    } else {
      faults[name] = invalid_value(*field, value);
    }
  }
  return values;
}

void set_parsed_field(Request& request, const Field& field, const Json& parsed) {
  std::visit([&](auto member) { store(field, parsed, request.*member); }, field.member);
}

bool set_field(Request& request, const Field& field, const Json& value) {
  const std::optional<Json> parsed = try_parse(field, value);
  if (parsed) set_parsed_field(request, field, *parsed);
  return parsed.has_value();
}

Json get_field(const Request& request, const Field& field) {
  Json value = std::visit([&](auto member) { return written(field, request.*member); }, field.member);
  if (!field.index || !value.is_string()) return value;
  const Json number = Json::parse(value.get_ref<const std::string&>(), nullptr, false);
  return number.is_number_integer() ? number : value;
}

}  // namespace spikefit
