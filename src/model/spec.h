#pragma once

#include <cstddef>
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

// What an engine keeps for a parameter. The optimizer's state has the slots after these two.
enum class Slot : int { weights, gradient };

constexpr Slot optimizer_slot(size_t number) { return static_cast<Slot>(2 + number); }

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
  int64_t weight_bytes = 0;           // Of the tensors in model.safetensors.
  int64_t optimizer_state_bytes = 0;  // What a checkpoint adds to those.
  std::vector<Part> breakdown;        // At the peak; adds up to `planned_mb`.
};

// Records the plan that an Engine would run, and measures it. This is pure arithmetic, and safe on any thread.
// A larger size needs at least as much memory, except on `cpu` where it changes the number of tracks (plan/slices.h).
Footprint footprint(const Spec& spec);

}  // namespace spikefit
