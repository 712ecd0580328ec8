#include "request/request.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "request/values.h"

namespace spikefit {
namespace {

constexpr int64_t kDefaultSteps = 1000;
constexpr size_t kMaxFaults = 32;

void require_object(const Json& given) {
  if (!given.is_object()) fail_uncoded(ErrorKind::invalid_request, "A request must be a JSON object of fields.");
}

std::string unknown_field(const std::string& name) {
  std::vector<std::string_view> known;
  for (const Field& field : request_fields()) known.push_back(field.name);
  return fmt::format("Unknown field {:.60}; the nearest is {}.", dump_json(name), nearest_name(name, known));
}

// The rules that span fields. Each is judged only if the fields that it reads are valid themselves.
void check_agreement(const Request& r, InvalidRequest::Fields& faults) {
  const auto rule = [&](const char* field, const char* other, bool holds, auto sentence) {
    if (!holds && !faults.contains(field) && !faults.contains(other)) faults[field] = sentence();
  };
  const bool dense = r.architecture == Architecture::dense_chronospike;
  const bool is_known = !faults.contains("architecture");
  rule("n_heads", "d_model", !is_known || !dense || r.d_model % r.n_heads == 0,
       [&] { return fmt::format("n_heads must divide d_model, and {} does not divide {}.", r.n_heads, r.d_model); });
  rule("micro_batch_size", "batch_size", r.micro_batch_size.value_or(0) <= r.batch_size, [&] {
    return fmt::format("micro_batch_size must be at most batch_size ({}), not {}.", r.batch_size, *r.micro_batch_size);
  });
  rule("epochs", "steps", !r.steps || !r.epochs, [] { return "Give steps or epochs, not both."; });
  rule("connectivity", "architecture", !dense || r.connectivity == Request().connectivity,
       [] { return "connectivity applies to sparse_event_memory only."; });
  rule("eval_tokens", "seq_len", r.eval_tokens >= r.seq_len,
       [&] { return fmt::format("eval_tokens must be at least seq_len ({}), not {}.", r.seq_len, r.eval_tokens); });
}

}  // namespace

Request request_from_json(const Json& given) {
  require_object(given);
  Request request;
  InvalidRequest::Fields faults;
  for (const auto& [name, value] : given.items()) {
    if (faults.size() == kMaxFaults) break;
    const Field* field = find_field(name);
    if (field == nullptr) {
      faults[name.substr(0, 60)] = unknown_field(name);
    } else if (!set_field(request, *field, value)) {
      faults[name] = fmt::format("{} must be {}, not {:.60}.", name, field->valid_values(), dump_json(value));
    }
  }
  check_agreement(request, faults);
  if (!faults.empty()) throw InvalidRequest(std::move(faults));
  return request;
}

Json to_json(const Request& request) {
  Json json = Json::object();
  for (const Field& field : request_fields()) {
    Json value = get_field(request, field);
    if (field.nullable || !value.is_null()) json[field.name] = std::move(value);
  }
  return json;
}

void validate(const Request& request) { request_from_json(to_json(request)); }

int64_t default_warmup_steps(int64_t steps) { return std::min<int64_t>(100, steps / 10); }

Request with_defaults(Request request, Device default_device) {
  if (!request.steps && !request.epochs) request.steps = kDefaultSteps;
  if (!request.warmup_steps && request.steps) request.warmup_steps = default_warmup_steps(*request.steps);
  request.device = request.device.value_or(default_device);
  request.micro_batch_size = request.micro_batch_size.value_or(request.batch_size);
  return request;
}

const Json& presets() {
  static const Json all = parse_json(R"({
    "small": {"d_model": 128, "n_heads": 4, "num_blocks": 4, "time_steps": 4,
              "batch_size": 12, "seq_len": 64, "learning_rate": 0.002},
    "base": {"d_model": 512, "n_heads": 8, "num_blocks": 6, "time_steps": 4,
             "batch_size": 32, "seq_len": 256, "learning_rate": 0.0006},
    "large": {"d_model": 1024, "n_heads": 16, "num_blocks": 16, "time_steps": 4,
              "batch_size": 16, "seq_len": 1024, "learning_rate": 0.0003}})",
                                     "The table of presets");
  return all;
}

const Json& preset(std::string_view name) {
  const auto found = presets().find(lower_case(name));
  if (found != presets().end()) return *found;
  throw InvalidRequest("preset", fmt::format("preset must be small, base or large, not {:.60}.", dump_json(name)));
}

Json overlay(Json under, const Json& over) {
  require_object(under);
  require_object(over);
  if (over.contains("steps") || over.contains("epochs")) {
    under.erase("steps");
    under.erase("epochs");
  }
  under.update(over);
  return under;
}

Json inherit(Json given, const Request& base) {
  require_object(given);
  InvalidRequest::Fields faults;
  for (const Field& field : request_fields()) {
    if (!field.inherited) continue;
    const Json fixed = get_field(base, field);
    Request asked;
    if (!given.contains(field.name)) {
      given[field.name] = fixed;
    } else if (set_field(asked, field, given[field.name]) && get_field(asked, field) != fixed) {
      faults[std::string(field.name)] = fmt::format("{} must be the base model's {}, not {}.", field.name,
                                                    dump_json(fixed), dump_json(get_field(asked, field)));
    }
  }
  if (!faults.empty()) throw InvalidRequest(std::move(faults));
  return given;
}

}  // namespace spikefit
