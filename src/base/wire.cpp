#include "base/wire.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/error.h"

namespace spikefit::wire {
namespace {

constexpr const char* kTimeFormat = "%Y-%m-%dT%H:%M:%SZ";

[[noreturn]] void refuse_value(const Json& value) {
  fail(ErrorKind::damaged, "stored_value_invalid", "The stored value {value:.60} is not valid.", dump_json(value));
}

int64_t seconds_in(const Json& time) {
  std::tm parts{};
  const char* end = ::strptime(time.get_ref<const std::string&>().c_str(), kTimeFormat, &parts);
  if (end == nullptr || *end != '\0') refuse_value(time);
  return ::timegm(&parts);
}

// An object that grows by itself copies all that it holds, so this moves its values to a larger one first.
void append(Json& object, std::string_view name, Json value) {
  auto& entries = object.get_ref<Json::object_t&>();
  if (entries.size() == entries.capacity()) {
    Json::object_t larger;
    larger.reserve(4 * std::max<size_t>(entries.size(), 1));
    for (auto& [key, held] : entries) larger.emplace_back(key, std::move(held));
    entries.swap(larger);
  }
  entries.emplace_back(name, std::move(value));
}

}  // namespace

Json reference(Json& named, std::string_view name, const std::function<Json()>& make) {
  if (!named.contains(name)) {
    named[name] = nullptr;  // A type may contain itself, and then finds its name taken.
    Json made = make();
    named[name] = std::move(made);
  }
  return {{"$ref", "#/components/schemas/" + std::string(name)}};
}

std::string iso_time(int64_t seconds) {
  std::tm parts{};
  std::array<char, 32> text{};
  if (::gmtime_r(&seconds, &parts) == nullptr) refuse_value(seconds);
  return {text.data(), std::strftime(text.data(), text.size(), kTimeFormat, &parts)};
}

void KeyForm::put(Json& object, Json value) const {
  if (kind == KeyKind::omitted_unset && value.is_null()) return;
  if (kind == KeyKind::time && !value.is_null()) value = iso_time(value.get<int64_t>());
  append(object, name, std::move(value));
}

void KeyForm::take(const Json& object, const std::function<void(const Json&)>& store) const {
  if (may_be_absent && object.is_object() && !object.contains(name)) return;
  const Json& value = object.at(name);
  if (kind != KeyKind::time || value.is_null()) return store(value);
  // A number goes through its text too, so that one which could not be written again is refused now.
  store(seconds_in(value.is_string() ? value : Json(iso_time(value.get<int64_t>()))));
}

void KeyForm::add_to_schema(Json& object_schema, Json& named) const {
  Json value = value_schema(named);
  if (kind == KeyKind::time) {
    (value.contains("anyOf") ? value["anyOf"][0] : value) = {{"type", "string"}, {"format", "date-time"}};
  }
  if (kind == KeyKind::omitted_unset) value = Json(value["anyOf"][0]);
  object_schema["properties"][name] = std::move(value);
  if (kind != KeyKind::omitted_unset) object_schema["required"].push_back(name);
}

size_t Enumeration::index_of(const Json& value) const {
  const auto found = std::ranges::find(values, value.get_ref<const std::string&>());
  if (found == values.end()) refuse_value(value);
  return static_cast<size_t>(found - values.begin());
}

Json Codec<std::vector<Message::Argument>>::write(const std::vector<Message::Argument>& arguments) {
  Json object = Json::object();
  for (const auto& [name, value] : arguments) {
    if (!object.contains(name)) append(object, name, value.code.empty() ? Json(value.text) : wire::write(value));
  }
  return object;
}

std::vector<Message::Argument> Codec<std::vector<Message::Argument>>::read(const Json& json) {
  std::vector<Message::Argument> arguments;
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    arguments.push_back({name, value.is_string() ? Message{{}, value, {}} : wire::read<Message>(value)});
  }
  return arguments;
}

Json Codec<std::vector<Message::Argument>>::schema(Json& named) {
  const Json either = Json::array({wire::schema<std::string>(named), wire::schema<Message>(named)});
  return {{"type", "object"}, {"additionalProperties", {{"anyOf", either}}}};
}

const Object<Message>& describe(Of<Message>) {
  static const Object<Message> object{
      "Message",
      "A sentence in English, with the code that names it and the values that it mentions",
      {{"message", &Message::text}, {"code", &Message::code}, {"arguments", &Message::arguments}}};
  return object;
}

const Enumeration& describe(Of<ErrorKind>) {
  static const Enumeration kinds = enumeration_up_to("ErrorKind", ErrorKind::internal);
  return kinds;
}

}  // namespace spikefit::wire
