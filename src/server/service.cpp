#include "server/service.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "api/api.h"
#include "base/error.h"
#include "base/spelling.h"
#include "jobs/store/record.h"
#include "request/values.h"
#include "server/page.h"

namespace spikefit::server {
namespace {

// For each route that may wait. All of them together stay below the limit on connections.
constexpr int kMaxWaiting = 256;

class Running {
 public:
  explicit Running(std::atomic<int>& count) : count_(count), place_(++count) {}
  Running(const Running&) = delete;
  ~Running() { --count_; }
  int place() const { return place_; }

 private:
  std::atomic<int>& count_;
  int place_;
};

bool path_matches(std::string_view pattern, const std::vector<std::string>& segments, std::string& id) {
  for (const std::string& segment : segments) {
    if (pattern.empty()) return false;
    const std::string_view wanted = pattern.substr(1, pattern.find('/', 1) - 1);
    pattern.remove_prefix(wanted.size() + 1);
    if (wanted == "{id}") {
      id = segment;
    } else if (wanted != segment) {
      return false;
    }
  }
  return pattern.empty();
}

struct Match {
  const Route* route = nullptr;
  std::string id;
  std::vector<std::string_view> methods;  // All that the path takes.

  void check_method() const {
    if (route != nullptr || methods.empty()) return;
    const std::string allowed = fmt::to_string(fmt::join(methods, ", "));
    throw HttpError(405, fmt::format("This route takes {} only.", allowed), {{"Allow", allowed}});
  }
};

Match match_route(const Call& call) {
  Match match;
  for (const Route& route : routes()) {
    if (!path_matches(route.path, call.segments, match.id)) continue;
    match.methods.push_back(route.method);
    if (route.method == (call.method == "HEAD" ? "GET" : call.method)) match.route = &route;
  }
  return match;
}

[[noreturn]] void refuse_parameter(const Route& route, const std::string& name) {
  const std::string field = name.substr(0, 60);
  if (route.parameters.empty()) {
    fail_field(field, "unexpected_parameter", "Unknown query parameter {name:.60}; this route takes none.",
               dump_json(name));
  }
  std::vector<std::string_view> known;
  known.reserve(route.parameters.size());
  for (const Parameter& parameter : route.parameters) known.push_back(parameter.name);
  fail_field(field, "unknown_parameter", "Unknown query parameter {name:.60}; this route takes {known}.",
             dump_json(name), fmt::to_string(fmt::join(known, ", ")));
}

Json read_query(const Route& route, const Call& call) {
  Json query = Json::object();
  for (const auto& [name, text] : call.query) {
    const auto parameter = std::ranges::find(route.parameters, name, &Parameter::name);
    if (parameter == route.parameters.end()) refuse_parameter(route, name);
    if (query.contains(name)) fail_field(name, "parameter_repeated", "The query gives {name} twice.", name);
    query[name] = parse_value(parameter->field(), text);
  }
  for (const Parameter& parameter : route.parameters) {
    if (!parameter.required || query.contains(parameter.name)) continue;
    fail_field(std::string(parameter.name), "parameter_missing", "The query parameter {name} is missing.",
               parameter.name);
  }
  return query;
}

Json read_json_body(const Call& call) {
  const auto check_size = [](uint64_t bytes) {
    if (bytes > kMaxJsonBytes)
      fail(ErrorKind::too_large, "body_too_large", "The body is over the limit of {limit} MiB.", kMaxJsonBytes >> 20);
  };
  check_size(call.declared_bytes);
  std::string text;
  call.read_body([&](std::string_view bytes) {
    check_size(text.size() + bytes.size());
    text += bytes;
  });
  return parse_json(text, "The body");
}

int status_of(ErrorKind kind) {
  switch (kind) {
    using enum ErrorKind;
    case invalid_request:
    case does_not_fit:
    case damaged:
    case diverged:
      return 422;
    case not_found:
      return 404;
    case conflict:
      return 409;
    case too_large:
      return 413;
    case cuda_unavailable:
    case unavailable:
      return 424;
    case out_of_memory:
      return 503;
    case disk_full:
      return 507;
    case io:
    case killed:
    case internal:
      break;
  }
  return 500;
}

Reply error_reply(const Call& call, const std::exception& error) {
  const std::string languages = call.header("accept-language");
  const bool in_japanese = preference(languages, "ja") > preference(languages, "en");
  Json body = api::error_json(error, in_japanese ? api::Language::japanese : api::Language::english);
  const auto* http = dynamic_cast<const HttpError*>(&error);
  if (http != nullptr && http->status != 404) body["detail"]["kind"] = "http";
  Reply reply = json_reply(body);
  reply.status = http != nullptr ? http->status : status_of(jobs::failure_of(error).kind);
  if (http != nullptr) reply.headers = http->headers;
  return reply;
}

}  // namespace

Reply Service::answer(const Call& call) {
  return recorded(call, [&](std::string& label) { return dispatch(call, label); });
}

Reply Service::reject(const Call& call, int status, const std::string& message) {
  return recorded(call, [&](std::string&) -> Reply {
    // The HTTP library calls a method that it does not know malformed.
    match_route(call).check_method();
    throw HttpError(status, message);
  });
}

Reply Service::recorded(const Call& call, const std::function<Reply(std::string&)>& work) {
  const auto started = std::chrono::steady_clock::now();
  std::string label = "none";
  std::string fault;
  Reply reply;
  try {
    reply = work(label);
  } catch (const std::exception& error) {
    fault = error.what();
    reply = error_reply(call, error);
  }
  reply.headers.insert({{"Cache-Control", "no-store"},
                        {"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'"},
                        {"Cross-Origin-Resource-Policy", "same-origin"},
                        {"X-Content-Type-Options", "nosniff"}});
  telemetry_.record(call, label, reply.status, std::chrono::steady_clock::now() - started, fault);
  return reply;
}

Reply Service::dispatch(const Call& call, std::string& label) {
  if (std::optional<Reply> file = page_reply(call)) {
    label = "page";
    return std::move(*file);
  }
  const Match match = match_route(call);
  const Route* route = match.route;
  if (route != nullptr) label = fmt::format("{} {}", route->method, route->path);
  if (route == nullptr || !route->is_open) access_.check(call);
  match.check_method();
  if (route == nullptr) throw HttpError(404, "There is no such route. /openapi.json lists them.");

  const Json query = read_query(*route, call);
  const Json body = route->takes == nullptr ? Json() : read_json_body(call);
  const Running running(running_[route - routes().data()]);
  if (route->may_wait && running.place() > kMaxWaiting) {
    throw HttpError(429, fmt::format("{} calls to this route are open already.", kMaxWaiting), {{"Retry-After", "5"}});
  }
  Reply reply = route->handle({call, match.id, query, body, telemetry_});
  reply.status = route->status;
  return reply;
}

}  // namespace spikefit::server
