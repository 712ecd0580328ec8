#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "spikefit/request.h"

namespace spikefit {

enum class Purpose {
  training,    // Steps, and validation inside the same plan.
  evaluation,  // Forward only, on up to `micro_batch_size` windows at a time.
  generation,  // One token at a time; `seq_len` is the most tokens that it can be fed, and may pass the field's limit.
};

// What training keeps for each parameter.
enum class Slot { weights, gradient, first_moment, second_moment };

// All that a plan depends on.
struct Spec {
  Request request;  // Valid, with `device` set.
  int64_t vocab_size = 256;
  Purpose purpose = Purpose::training;
  int threads = 1;      // On `cpu`.
  int ranks = 1;        // The processes that share `batch_size`, which this must divide.
  int gpu_ordinal = 0;  // On `cuda`: the card's number among those that the CUDA driver shows this process.
};

// The size of a plan's one allocation, in MiB.
struct Footprint {
  struct Part {
    std::string_view name;
    double mb = 0;
  };

  double planned_mb = 0;
  double optimizer_mb = 0;
  double activation_mb = 0;
  int64_t parameters = 0;
  std::vector<Part> breakdown;  // At the peak; adds up to `planned_mb`.
};

// Records the plan that an Engine would run, and measures it. Pure arithmetic, and safe on any thread.
Footprint footprint(const Spec& spec);

}  // namespace spikefit
