#include "request/schema.h"

#include <fmt/format.h>

#include "request/values.h"

namespace spikefit::wire {
namespace {

// A numeric field also takes its number in a string, as a form gives it.
constexpr std::string_view kSpelledNumber =
    R"(^[ \t\r\n]*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[ \t\r\n]*$)";

// The largest that the pattern of an index allows.
constexpr int kMaxIndex = 9999;

bool is_numeric(const Field& field) { return field.type == FieldType::integer || field.type == FieldType::number; }

Json bound(const Field& field, double value) {
  return field.type == FieldType::number ? Json(value) : Json(static_cast<int64_t>(value));
}

Json minimum_of(const Field& field) { return is_numeric(field) ? bound(field, field.minimum) : Json(); }
Json maximum_of(const Field& field) { return field.has_maximum() ? bound(field, field.maximum) : Json(); }

Json any_value(Json&) { return {{"type", Json::array({"number", "string", "null"})}}; }

template <typename T>
std::optional<T> unless_empty(const T& value) {
  return value.empty() ? std::nullopt : std::optional(value);
}

}  // namespace

Json field_schema(const Field& field) {
  Json schema = {{"description", field.help}, {"type", Json::array()}};
  if (field.default_rule) schema["description"] = fmt::format("{}. Default: {}", field.help, field.default_rule->text);
  if (field.type == FieldType::choice) schema["enum"] = field.choices;
  if (field.type == FieldType::text && field.has_maximum()) schema["maxLength"] = maximum_of(field);
  if (!field.pattern.empty()) schema["pattern"] = field.pattern;
  if (is_numeric(field)) {
    schema["type"].push_back(write(field.type));
    schema[field.above_minimum ? "exclusiveMinimum" : "minimum"] = minimum_of(field);
    if (field.has_maximum()) schema["maximum"] = maximum_of(field);
    schema["pattern"] = kSpelledNumber;
  }
  if (field.index) {
    schema["type"].push_back("integer");
    schema["minimum"] = 0;
    schema["maximum"] = kMaxIndex;
  }
  schema["type"].push_back(field.type == FieldType::boolean ? "boolean" : "string");
  if (field.nullable) schema["type"].push_back("null");
  if (schema["type"].size() == 1) schema["type"] = Json(schema["type"][0]);
  return schema;
}

Json fields_schema(std::string_view description, std::span<const Field> fields, const Json& defaults) {
  Json properties = Json::object();
  for (const Field& field : fields) {
    properties[field.name] = field_schema(field);
    if (!defaults.value(field.name, Json()).is_null()) properties[field.name]["default"] = defaults[field.name];
  }
  return {
      {"type", "object"}, {"description", description}, {"properties", properties}, {"additionalProperties", false}};
}

Json Codec<Request>::schema(Json& named) {
  return reference(named, "Request", [] {
    return fields_schema("What to train. Every field has a default", request_fields(), write({}));
  });
}

const Enumeration& describe(Of<Device>) {
  static const Enumeration devices{"Device", find_field("device")->choices};
  return devices;
}

const Enumeration& describe(Of<FieldType>) {
  static const Enumeration types{"FieldType", {"integer", "number", "choice", "text", "boolean"}};
  return types;
}

const Object<Field>& describe(Of<Field>) {
  const auto default_rule = [](const Field& field) {
    return field.default_rule ? std::optional(field.default_rule->text) : std::nullopt;
  };
  static const Object<Field> object{
      "Field",
      "One field of the request, with all that a form needs to show it",
      {
          {"name", &Field::name},
          {"flag", &Field::flag},
          {"type", &Field::type},
          {"help", &Field::help},
          {"valid", [](const Field& field) { return field.valid_values().text; }},
          {"default", [](const Field& field) { return get_field(Request(), field); }, any_value},
          {"default_rule", default_rule},
          {"default_rule_message", &Field::default_rule},
          {"minimum", minimum_of, schema<std::optional<double>>},
          {"maximum", maximum_of, schema<std::optional<double>>},
          {"above_minimum", &Field::above_minimum},
          {"choices", [](const Field& field) { return unless_empty(field.choices); }},
          {"pattern", [](const Field& field) { return unless_empty(field.pattern); }},
          {"nullable", &Field::nullable},
          {"primary", &Field::primary},
          {"inherited", &Field::inherited},
          {"size", &Field::size},
      }};
  return object;
}

}  // namespace spikefit::wire
