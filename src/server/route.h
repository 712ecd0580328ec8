#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "request/fields.h"
#include "server/access.h"
#include "server/http.h"
#include "server/telemetry.h"

namespace spikefit::server {

inline constexpr std::string_view kApiPrefix = "/api/language-mode";

// A query parameter.
struct Parameter {
  std::string_view name;
  FieldType type;
  std::string_view help;
  double minimum = 0;
  double maximum = kMaxExact;
  std::vector<std::string_view> choices;
  bool required = false;

  Field field() const {
    return {.name = name, .type = type, .help = help, .minimum = minimum, .maximum = maximum, .choices = choices};
  }
};

// What a handler is given, all of it checked against its route.
struct Arguments {
  const Call& call;
  const std::string& id;  // What stood for {id} in the path.
  const Json& query;      // The parameters that were given, each with its type.
  const Json& body;
  const Access& access;
  const Telemetry& telemetry;
};

// One row of the table that gives both the routing and the OpenAPI document.
struct Route {
  std::string_view method;
  std::string path;
  std::string_view name;
  std::string_view summary;
  std::vector<Parameter> parameters;
  Json (*takes)(Json& named) = nullptr;  // The wire::schema of a JSON body.
  bool takes_file = false;               // The body is a file, which the handler reads itself.
  int status = 200;
  Json (*gives)(Json& named) = nullptr;  // The wire::schema of a JSON answer.
  std::string_view also_gives;           // The media type of any other answer.
  bool may_wait = false;                 // A call can last minutes, so the number of open ones is limited.
  bool is_open = false;                  // It needs no token.
  Reply (*handle)(const Arguments&);
};

std::span<const Route> routes();
// The part of them that queue_routes.cpp gives.
std::vector<Route> queue_routes();

// The path with kApiPrefix before it.
std::string under_api(std::string_view path);

Reply json_reply(const Json& value);

}  // namespace spikefit::server
