#pragma once

#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "server/http.h"
#include "server/telemetry.h"

namespace spikefit::server {

inline constexpr std::string_view kApiPrefix = "/api/language-mode";

struct Parameter {
  enum Type { integer, number, text };

  std::string_view name;
  Type type;
  std::string_view help;
  double minimum = 0;
  double maximum = 9007199254740991;  // The largest whole number that every JSON reader holds exactly.
  std::vector<std::string_view> choices;
  bool required = false;
};

// What a handler is given, all of it checked against its route.
struct Arguments {
  const Call& call;
  const std::string& id;  // What stood for {id} in the path.
  const Json& query;      // The parameters that were given, each with its type.
  const Json& body;
  const Telemetry& telemetry;
};

// One row of the table that gives both the dispatch and the OpenAPI document.
struct Route {
  std::string_view method;
  std::string path;
  std::string_view name;
  std::string_view summary;
  std::vector<Parameter> parameters;
  std::string_view takes;  // The schema of a JSON body, or kFile, which the handler reads itself.
  int status = 200;
  std::string_view gives;       // The schema of a JSON answer.
  std::string_view also_gives;  // The media type of any other answer.
  bool may_wait = false;        // It can hold its thread for long, so only so many run at once.
  bool is_open = false;         // It needs no token.
  Reply (*handle)(const Arguments&);
};

inline constexpr std::string_view kFile = "file";

std::span<const Route> routes();

Reply json_reply(const Json& value);

}  // namespace spikefit::server
