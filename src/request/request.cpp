#include "request/request.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "request/values.h"

namespace spikefit {
namespace {

constexpr int64_t kDefaultSteps = 1000;

void require_object(const Json& given) {
  if (given.is_object()) return;
  fail(ErrorKind::invalid_request, "request_not_object", "A request must be a JSON object of fields.");
}

// Checks the rules that involve two fields. A rule is skipped if either of its fields is at fault already.
void check_agreement(const Request& r, InvalidRequest::FieldMessages& faults) {
  const auto rule = [&](const char* field, const char* other, bool holds, auto sentence) {
    if (!holds && !faults.contains(field) && !faults.contains(other)) faults[field] = sentence();
  };
  const bool dense = r.architecture == Architecture::dense_chronospike;
  const bool is_known = !faults.contains("architecture");
  rule("n_heads", "d_model", !is_known || !dense || r.d_model % r.n_heads == 0, [&] {
    return message("heads_do_not_divide", "n_heads must divide d_model, and {n_heads} does not divide {d_model}.",
                   r.n_heads, r.d_model);
  });
  rule("micro_batch_size", "batch_size", r.micro_batch_size.value_or(0) <= r.batch_size, [&] {
    return message("micro_batch_too_large", "micro_batch_size must be at most batch_size ({batch_size}), not {value}.",
                   r.batch_size, *r.micro_batch_size);
  });
  rule("epochs", "steps", !r.steps || !r.epochs,
       [] { return message("steps_and_epochs", "Give steps or epochs, not both."); });
  rule("connectivity", "architecture", !dense || r.connectivity == Request().connectivity,
       [] { return message("connectivity_is_sparse_only", "connectivity applies to sparse_event_memory only."); });
  rule("optimizer", "architecture", dense || r.optimizer != Optimizer::muon,
       [] { return message("muon_is_dense_only", "muon applies to dense_chronospike only."); });
  rule("leak", "neuron_type", r.neuron_type == NeuronType::lif || r.leak == Request().leak,
       [] { return message("leak_is_lif_only", "leak applies to LIF only."); });
  rule("gpu", "device", !r.gpu || r.device != Device::cpu,
       [] { return message("gpu_is_cuda_only", "gpu chooses a card, so device cannot be cpu."); });
  rule("eval_tokens", "seq_len", r.eval_tokens >= r.seq_len, [&] {
    return message("eval_tokens_too_few", "eval_tokens must be at least seq_len ({seq_len}), not {value}.", r.seq_len,
                   r.eval_tokens);
  });
}

}  // namespace

Request request_from_json(const Json& given) {
  require_object(given);
  Request request;
  InvalidRequest::FieldMessages faults;
  const Json values = parse_values(request_fields(), given, faults);
  for (const auto& [name, value] : values.items()) set_parsed_field(request, *find_field(name), value);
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
  request.device = request.device.value_or(request.gpu ? Device::cuda : default_device);
  request.micro_batch_size = request.micro_batch_size.value_or(request.batch_size);
  return request;
}

const Json& presets() {
  static const Json all = parse_json(R"({
    "quick": {"d_model": 128, "n_heads": 4, "num_blocks": 2, "time_steps": 16, "batch_size": 12, "seq_len": 128,
              "learning_rate": 0.016, "neuron_type": "ILIF", "optimizer": "muon"},
    "thorough": {"d_model": 192, "n_heads": 6, "num_blocks": 5, "time_steps": 16, "batch_size": 12, "seq_len": 256,
                 "learning_rate": 0.012, "neuron_type": "ILIF", "optimizer": "muon", "dropout": 0.1},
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
  fail_field("preset", "unknown_preset", "preset must be quick, thorough, small, base or large, not {value:.60}.",
             dump_json(name));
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
  InvalidRequest::FieldMessages faults;
  for (const Field& field : request_fields()) {
    if (!field.inherited) continue;
    const Json fixed = get_field(base, field);
    Request asked;
    if (!given.contains(field.name)) {
      given[field.name] = fixed;
    } else if (set_field(asked, field, given[field.name]) && get_field(asked, field) != fixed) {
      faults[std::string(field.name)] =
          message("differs_from_base_model", "{field} must be the base model's {base}, not {value}.", field.name,
                  dump_json(fixed), dump_json(get_field(asked, field)));
    }
  }
  if (!faults.empty()) throw InvalidRequest(std::move(faults));
  return given;
}

}  // namespace spikefit
