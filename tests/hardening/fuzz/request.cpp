// JSON bodies: a training request through to its plan, and the options of a generation.
#include "request/request.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "api/options.h"
#include "model/spec.h"
#include "targets.h"

namespace spikefit::fuzz {
namespace {

enum Body : char { kTraining, kGeneration };

std::vector<std::string> seeds() {
  return {
      char{kTraining} + dump_json(to_json(with_defaults({}, Device::cpu))),
      char{kTraining} + std::string(R"({"architecture": "sparse_event_memory", "connectivity": "1e-1", "epochs": 2.0,
            "name": "実験\u00e9", "tokenizer": "a/b", "neuron_type": "izhikevich", "precision": "fp32"})"),
      char{kTraining} + std::string(R"({"d_model": 16384, "n_heads": 16384, "num_blocks": 1, "time_steps": 64,
            "batch_size": 65536, "seq_len": 32768, "device": "cuda", "seed": 9007199254740991})"),
      char{kGeneration} + std::string(R"({"prompt": "a", "max_tokens": 9, "temperature": 0.5, "top_k": 3, "top_p": 0.9,
            "seed": 1, "device": "cpu", "raster": true})")};
}

void read(std::string_view input) {
  const bool is_generation = take_choice(input, 2) == kGeneration;
  const Json body = parse_json(input, "The body");
  if (is_generation) {
    const int64_t asked = api::read_generation(body, api::kServerLimits).options.max_tokens;
    return require(asked >= 1 && asked <= api::kServerLimits.max_tokens, "max_tokens is within its limit");
  }
  const Request request = with_defaults(request_from_json(body), Device::cpu);
  try {
    require(request_from_json(parse_json(dump_json(to_json(request)), "The copy")) == request, "a copy is equal");
    const Footprint plan = footprint({.request = request});
    require(std::isfinite(plan.planned_mb) && plan.planned_mb >= plan.optimizer_mb && plan.optimizer_mb > 0,
            "a plan holds its optimizer");
  } catch (const Error& error) {
    // What was accepted once must not be refused later.
    throw std::logic_error(error.what());
  }
}

}  // namespace

const Target kRequest{"request", seeds, read};

}  // namespace spikefit::fuzz
