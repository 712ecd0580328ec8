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

// The most open calls to each route that may wait. All of them together stay below the limit on connections.
constexpr int kMaxWaiting = 256;

// Counts one open call to a route for as long as it lives.
class OpenCall {
 public:
  explicit OpenCall(std::atomic<int>& count) : count_(count), place_(++count) {}
  OpenCall(const OpenCall&) = delete;
  ~OpenCall() { --count_; }
  int place() const { return place_; }

 private:
  std::atomic<int>& count_;
  int place_;
};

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
  if (http != nullptr) body["detail"]["kind"] = "http";
  Reply reply = json_reply(body);
  reply.status = http != nullptr ? http->status : status_of(jobs::failure_of(error).kind);
  if (http != nullptr) reply.headers = http->headers;
  reply.fault =
      fmt::format("{}/{}", body["detail"]["kind"].get<std::string>(), body["detail"]["code"].get<std::string>());
  return reply;
}

}  // namespace

Handlers Service::handlers() {
  Handlers handlers;
  for (const Route& route : routes()) {
    const auto answer = [this, &route, label = fmt::format("{} {}", route.method, route.path)](const Call& call) {
      return recorded(call, label, [&] { return run(route, call); });
    };
    handlers.endpoints.push_back({route.method, route.path, answer});
  }
  for (const PageFile& file : page_files()) {
    const auto answer = [this, &file](const Call& call) {
      return recorded(call, "page", [&] { return page_reply(file, call); });
    };
    handlers.endpoints.push_back({"GET", std::string(file.path), answer});
  }
  handlers.unrouted = [this](const Call& call, const Error& error) {
    return recorded(call, "none", [&] {
      access_.check(call);
      return error_reply(call, error);
    });
  };
  handlers.unreadable = [this](const Call& call, const Error& error) {
    return recorded(call, "none", [&] { return error_reply(call, error); });
  };
  return handlers;
}

Reply Service::recorded(const Call& call, std::string_view label, const std::function<Reply()>& work) {
  const auto started = std::chrono::steady_clock::now();
  Reply reply;
  try {
    reply = work();
  } catch (const std::exception& error) {
    reply = error_reply(call, error);
  }
  reply.headers.insert({{"Cache-Control", "no-store"},
                        {"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'"},
                        {"Cross-Origin-Resource-Policy", "same-origin"},
                        {"X-Content-Type-Options", "nosniff"}});
  telemetry_.record(call, label, reply, std::chrono::steady_clock::now() - started);
  return reply;
}

Reply Service::run(const Route& route, const Call& call) {
  if (!route.is_open) access_.check(call);
  const Json query = read_query(route, call);
  const Json body = route.takes == nullptr ? Json() : read_json_body(call);
  const OpenCall open(open_calls_[&route - routes().data()]);
  if (route.may_wait && open.place() > kMaxWaiting) {
    throw HttpError(429, message("too_many_calls", "{count} calls to this route are open already.", kMaxWaiting),
                    {{"Retry-After", "5"}});
  }
  Reply reply = route.handle({call, call.id, query, body, access_, telemetry_});
  reply.status = route.status;
  return reply;
}

}  // namespace spikefit::server
