#pragma once

// The wire form of a type is its JSON. A struct lists its keys once:
//
//   const Object<Capacity::Part>& describe(Of<Capacity::Part>) {
//     using Part = Capacity::Part;
//     static const Object<Part> object{"Part", "One use of the memory", {{"name", &Part::name}, {"mb", &Part::mb}}};
//     return object;
//   }
//
// write(), read() and schema() all follow that list. The schemas make up /openapi.json, from which
// scripts/generate_types.py writes the Python and TypeScript types.

#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/json.h"
#include "spikefit/error.h"

namespace spikefit::wire {

// Selects the overload of describe() for T. Every overload is declared in this namespace.
template <typename T>
struct Of {};

// Gives a type's JSON Schema. A type with a name adds its schema to `named`, and gives a reference to it.
using Schema = Json (*)(Json& named);

// How one type is written, read and described. The general case, at the end of this file, is a described struct.
template <typename T>
struct Codec;

template <typename T>
Json write(const T& value) {
  return Codec<T>::write(value);
}

// Throws Json::exception, or an Error, where the JSON is not what write() gives.
template <typename T>
T read(const Json& json) {
  return Codec<T>::read(json);
}

template <typename T>
Json schema(Json& named) {
  return Codec<T>::schema(named);
}

// Adds `make()` to `named` unless the name is there already, and gives a reference to it.
Json reference(Json& named, std::string_view name, const std::function<Json()>& make);

// "2027-01-04T11:00:56Z".
std::string iso_time(int64_t seconds);

enum class KeyKind {
  plain,
  time,           // The member is in seconds since 1970, and the JSON is ISO 8601. A stored number is read too.
  added,          // JSON that an earlier release stored lacks this key, and the member then keeps its default.
  omitted_unset,  // The key is left out, not null, when its optional member is not set.
};

// The part of a Key that does not depend on its struct.
struct KeyForm {
  std::string_view name;
  Schema value_schema;
  KeyKind kind;
  bool may_be_absent;  // When it is read.

  void put(Json& object, Json value) const;
  // Gives this key's value to `store`, unless it is absent and may be.
  void take(const Json& object, const std::function<void(const Json&)>& store) const;
  void add_to_schema(Json& object_schema, Json& named) const;
};

template <typename T>
struct Key : KeyForm {
  // A data member. Optional members may always be absent from stored JSON.
  template <typename Member>
    requires std::is_object_v<Member>
  Key(std::string_view key, Member T::* member, KeyKind key_kind = KeyKind::plain)
      : KeyForm{key, schema<Member>, key_kind, key_kind == KeyKind::added || requires(Member each) { each.reset(); }},
        get([member](const T& object) { return write(object.*member); }),
        set([member](T& object, const Json& json) { object.*member = read<Member>(json); }) {}

  // A value that a member function or a lambda works out. It is written, and never read.
  template <typename Function>
    requires(!std::is_member_object_pointer_v<Function>)
  Key(std::string_view key, Function function,
      Schema given_schema = schema<std::remove_cvref_t<std::invoke_result_t<Function, const T&>>>)
      : KeyForm{key, given_schema, KeyKind::plain, true},
        get([function](const T& object) { return write(std::invoke(function, object)); }) {}

  std::function<Json(const T&)> get;
  std::function<void(T&, const Json&)> set;
};

// What describe() gives for a struct.
template <typename T>
struct Object {
  std::string_view name;
  std::string_view description;
  std::vector<Key<T>> keys;
};

// What describe() gives for an enumeration.
struct Enumeration {
  std::string_view name;
  std::vector<std::string_view> values;  // In the order of the enumerators.

  size_t index_of(const Json& value) const;
};

// For an enumeration that has a to_string().
template <typename Enum>
Enumeration enumeration_up_to(std::string_view name, Enum last) {
  Enumeration enumeration{name, {}};
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    enumeration.values.push_back(to_string(static_cast<Enum>(value)));
  }
  return enumeration;
}

template <typename T>
  requires std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>
struct Codec<T> {
  static Json write(const T& value) { return value; }
  static T read(const Json& json) { return json.get<T>(); }
  static Json schema(Json&) {
    if (std::is_same_v<T, bool>) return {{"type", "boolean"}};
    return {{"type", std::is_integral_v<T> ? "integer" : std::is_floating_point_v<T> ? "number" : "string"}};
  }
};

// An object with any keys.
template <>
struct Codec<Json> {
  static Json write(const Json& value) { return value; }
  static Json read(const Json& json) { return json; }
  static Json schema(Json&) { return {{"type", "object"}}; }
};

template <typename T>
  requires std::is_enum_v<T>
struct Codec<T> {
  static Json write(T value) { return describe(Of<T>()).values.at(static_cast<size_t>(value)); }
  static T read(const Json& json) { return static_cast<T>(describe(Of<T>()).index_of(json)); }
  static Json schema(Json& named) {
    const Enumeration& enumeration = describe(Of<T>());
    return reference(named, enumeration.name, [&] { return Json{{"type", "string"}, {"enum", enumeration.values}}; });
  }
};

template <typename T>
struct Codec<std::optional<T>> {
  static Json write(const std::optional<T>& value) { return value ? Codec<T>::write(*value) : Json(); }
  static std::optional<T> read(const Json& json) {
    return json.is_null() ? std::nullopt : std::optional<T>(Codec<T>::read(json));
  }
  static Json schema(Json& named) { return {{"anyOf", Json::array({Codec<T>::schema(named), {{"type", "null"}}})}}; }
};

template <typename T>
struct Codec<std::vector<T>> {
  static Json write(const std::vector<T>& values) {
    Json list = Json::array();
    for (const T& value : values) list.push_back(Codec<T>::write(value));
    return list;
  }
  static std::vector<T> read(const Json& json) {
    std::vector<T> values;
    for (const Json& each : json.get_ref<const Json::array_t&>()) values.push_back(Codec<T>::read(each));
    return values;
  }
  static Json schema(Json& named) { return {{"type", "array"}, {"items", Codec<T>::schema(named)}}; }
};

// An object whose keys are data, and distinct. They keep their order.
template <typename T>
using Entries = std::vector<std::pair<std::string, T>>;

template <typename T>
struct Codec<Entries<T>> {
  static Json write(const Entries<T>& entries) {
    Json::object_t object;
    // Looking each key up first, as operator[] does, would take quadratic time.
    for (const auto& [key, value] : entries) object.emplace_back(key, Codec<T>::write(value));
    return object;
  }
  static Entries<T> read(const Json& json) {
    Entries<T> entries;
    for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
      entries.emplace_back(key, Codec<T>::read(value));
    }
    return entries;
  }
  static Json schema(Json& named) { return {{"type", "object"}, {"additionalProperties", Codec<T>::schema(named)}}; }
};

// An object that maps each argument's name to its text, or to a Message where it is a sentence of its own.
template <>
struct Codec<std::vector<Message::Argument>> {
  static Json write(const std::vector<Message::Argument>& arguments);
  static std::vector<Message::Argument> read(const Json& json);
  static Json schema(Json& named);
};

template <typename T>
struct Codec {
  static Json write(const T& value) {
    Json json = Json::object();
    for (const Key<T>& key : describe(Of<T>()).keys) key.put(json, key.get(value));
    return json;
  }
  static T read(const Json& json) {
    T value{};
    for (const Key<T>& key : describe(Of<T>()).keys) {
      if (key.set) key.take(json, [&](const Json& given) { key.set(value, given); });
    }
    return value;
  }
  static Json schema(Json& named) {
    const Object<T>& object = describe(Of<T>());
    return reference(named, object.name, [&] {
      Json result = {{"type", "object"}, {"description", object.description}};
      for (const Key<T>& key : object.keys) key.add_to_schema(result, named);
      return result;
    });
  }
};

const Object<Message>& describe(Of<Message>);
const Enumeration& describe(Of<ErrorKind>);

}  // namespace spikefit::wire
