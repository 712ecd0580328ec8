#include "server/openapi.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "api/api.h"
#include "base/spelling.h"
#include "request/fields.h"
#include "server/route.h"
#include "server/shapes.h"

namespace spikefit::server {
namespace {

// A numeric field also takes its number in a string, as a form gives it.
constexpr std::string_view kSpelledNumber =
    R"(^[ \t\r\n]*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[ \t\r\n]*$)";

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// In the notation of shapes.h.
Json schema_of(std::string_view type) {
  if (type.ends_with('?')) {
    return {{"anyOf", Json::array({schema_of(type.substr(0, type.size() - 1)), schema_of("null")})}};
  }
  const std::string_view inner = type.substr(1, type.size() - 2);
  if (type.starts_with('[')) return {{"type", "array"}, {"items", schema_of(inner)}};
  if (type.starts_with('{')) return {{"type", "object"}, {"additionalProperties", schema_of(inner)}};
  if (type.find('|') != std::string_view::npos) return {{"type", "string"}, {"enum", split(type, '|')}};
  if (type[0] <= 'Z') return {{"$ref", fmt::format("#/components/schemas/{}", type)}};
  return {{"type", type}};
}

Json object_schema(std::string_view shape) {
  Json properties = Json::object();
  Json required = Json::array();
  for (const std::string& entry : split(shape, ' ')) {
    std::string key = entry.substr(0, entry.find(':'));
    const Json type = schema_of(entry.substr(key.size() + 1));
    if (key.ends_with('?')) {
      key.pop_back();
    } else {
      required.push_back(key);
    }
    properties[key] = type;
  }
  return {{"type", "object"}, {"properties", properties}, {"required", required}};
}

Json bound(double value, bool is_whole) { return is_whole ? Json(static_cast<int64_t>(value)) : Json(value); }

Json field_schema(const Field& field) {
  Json schema = {{"description", field.help}, {"type", Json::array()}};
  if (!field.default_rule.empty())
    schema["description"] = fmt::format("{}. Default: {}", field.help, field.default_rule);
  if (field.type == FieldType::choice) {
    schema["enum"] = field.choices;
  } else if (field.type == FieldType::text) {
    schema["maxLength"] = bound(field.maximum, true);
    schema["pattern"] = field.pattern;
  } else {
    const bool is_whole = field.type == FieldType::integer;
    schema["type"].push_back(is_whole ? "integer" : "number");
    schema[field.above_minimum ? "exclusiveMinimum" : "minimum"] = bound(field.minimum, is_whole);
    if (field.maximum != Field().maximum) schema["maximum"] = bound(field.maximum, is_whole);
    schema["pattern"] = kSpelledNumber;
  }
  schema["type"].push_back("string");
  if (field.nullable) schema["type"].push_back("null");
  if (schema["type"].size() == 1) schema["type"] = "string";
  return schema;
}

Json closed(Json schema) {
  schema["additionalProperties"] = false;
  return schema;
}

Json generate_options(const Json& config) {
  using enum FieldType;
  const double most = Parameter().maximum;
  // clang-format off
  const Field numbers[] = {
    {.name = "max_tokens", .type = integer, .help = "The most tokens to make",
     .minimum = 1, .maximum = config["limits"]["max_tokens"]},
    {.name = "temperature", .type = number, .help = "0 takes the likeliest token"},
    {.name = "top_k", .type = integer, .help = "Draw from this many tokens; 0 keeps all", .maximum = most},
    {.name = "top_p", .type = number, .help = "Draw from the likeliest tokens that add up to this share",
     .maximum = 1, .above_minimum = true},
    {.name = "seed", .type = integer, .help = "A fresh one unless given", .maximum = most, .nullable = true}};
  // clang-format on
  Json schema = closed(object_schema("prompt?:string device?:cuda|cpu raster?:boolean"));
  for (const Field& field : numbers) schema["properties"][field.name] = field_schema(field);
  for (const auto& [name, value] : config["generation"].items()) schema["properties"][name]["default"] = value;
  return schema;
}

Json schemas() {
  const Json config = api::config();
  Json all = Json::object();
  Json fields = Json::object();
  for (const Json& row : config["fields"]) {
    Json& schema = fields[row["name"].get<std::string>()] = field_schema(*find_field(row["name"].get<std::string>()));
    if (!row["default"].is_null()) schema["default"] = row["default"];
  }
  all["Request"] = closed({{"type", "object"}, {"properties", fields}});

  all["TokenizerName"] = closed(object_schema("name:string"));
  all["TokenizerName"]["properties"]["name"] = field_schema(*find_field("tokenizer"));
  all["GenerateOptions"] = generate_options(config);
  for (const auto& [name, shape] : kShapes) all[name] = object_schema(shape);
  return all;
}

Json content(std::string_view media_type, const Json& schema) { return {{media_type, {{"schema", schema}}}}; }

Json parameters_of(const Route& route) {
  Json list = Json::array();
  if (route.path.find("{id}") != std::string::npos) {
    list.push_back({{"name", "id"}, {"in", "path"}, {"required", true}, {"schema", schema_of("string")}});
  }
  for (const Parameter& parameter : route.parameters) {
    const bool is_whole = parameter.type == Parameter::integer;
    Json schema = schema_of(parameter.type == Parameter::text ? "string" : is_whole ? "integer" : "number");
    if (!parameter.choices.empty()) schema["enum"] = parameter.choices;
    if (parameter.type != Parameter::text) {
      schema["minimum"] = bound(parameter.minimum, is_whole);
      schema["maximum"] = bound(parameter.maximum, is_whole);
    }
    list.push_back({{"name", parameter.name},
                    {"in", "query"},
                    {"description", parameter.help},
                    {"required", parameter.required},
                    {"schema", schema}});
  }
  return list;
}

Json operation(const Route& route) {
  const Json bytes = {{"type", "string"}, {"format", "binary"}};
  Json answers = Json::object();
  if (!route.gives.empty()) answers.update(content("application/json", schema_of(route.gives)));
  if (!route.also_gives.empty()) answers.update(content(route.also_gives, bytes));

  Json result = {{"operationId", route.name}, {"summary", route.summary}, {"parameters", parameters_of(route)}};
  if (!route.takes.empty()) {
    const Json body = route.takes == kFile ? content("application/octet-stream", bytes)
                                           : content("application/json", schema_of(route.takes));
    result["requestBody"] = {{"required", true}, {"content", body}};
  }
  const auto failure = [](const char* when) {
    return Json{{"description", when}, {"content", content("application/json", schema_of("Error"))}};
  };
  Json& responses = result["responses"];
  responses[std::to_string(route.status)] = {{"description", "Done"}, {"content", answers}};
  responses["422"] = failure("The call is invalid, or the launch does not fit. Nothing has been created.");
  responses["default"] = failure("Any other failure");
  if (route.is_open) result["security"] = Json::array();
  return result;
}

}  // namespace

Json openapi() {
  Json document = parse_json(R"({
    "openapi": "3.1.0",
    "info": {"title": "spikefit", "description": "Trains spiking language models, and knows beforehand whether a run fits."},
    "security": [{"token": []}, {}],
    "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer",
      "description": "Needed by everyone but the server's own user on loopback."}}}})",
                             "The OpenAPI header");
  document["info"]["version"] = SPIKEFIT_VERSION;
  document["components"]["schemas"] = schemas();
  for (const Route& route : routes()) {
    document["paths"][route.path][lower_case(route.method)] = operation(route);
  }
  return document;
}

}  // namespace spikefit::server
