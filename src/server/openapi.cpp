#include "server/openapi.h"

#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "base/spelling.h"
#include "server/route.h"

namespace spikefit::server {
namespace {

Json content(std::string_view media_type, const Json& schema) { return {{media_type, {{"schema", schema}}}}; }

Json parameters_of(const Route& route) {
  Json list = Json::array();
  if (route.path.find("{id}") != std::string::npos) {
    list.push_back({{"name", "id"}, {"in", "path"}, {"required", true}, {"schema", {{"type", "string"}}}});
  }
  for (const Parameter& parameter : route.parameters) {
    Json schema = wire::field_schema(parameter.field());
    // A query is all text, so its schema says only what the text spells.
    if (schema["type"].is_array()) schema["type"] = Json(schema["type"][0]);
    for (const char* key : {"description", "pattern", "maxLength"}) schema.erase(key);
    list.push_back({{"name", parameter.name},
                    {"in", "query"},
                    {"description", parameter.help},
                    {"required", parameter.required},
                    {"schema", schema}});
  }
  return list;
}

Json operation(const Route& route, Json& named) {
  const Json bytes = {{"type", "string"}, {"format", "binary"}};
  Json result = {{"operationId", route.name}, {"summary", route.summary}, {"parameters", parameters_of(route)}};
  if (route.takes != nullptr || route.takes_file) {
    const Json body =
        route.takes_file ? content("application/octet-stream", bytes) : content("application/json", route.takes(named));
    result["requestBody"] = {{"required", true}, {"content", body}};
  }

  Json answers = Json::object();
  if (route.gives != nullptr) answers.update(content("application/json", route.gives(named)));
  if (!route.also_gives.empty()) answers.update(content(route.also_gives, bytes));
  const auto failure = [&](const char* when) {
    return Json{{"description", when}, {"content", content("application/json", wire::schema<api::ErrorAnswer>(named))}};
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
    "security": [{"token": []}],
    "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer",
      "description": "The server's SPIKEFIT_TOKEN, or else the file named token in its home."}}}})",
                             "The OpenAPI header");
  document["info"]["version"] = SPIKEFIT_VERSION;
  Json named = Json::object();
  for (const Route& route : routes()) document["paths"][route.path][lower_case(route.method)] = operation(route, named);
  document["components"]["schemas"] = std::move(named);
  return document;
}

}  // namespace spikefit::server
