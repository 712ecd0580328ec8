#pragma once

// What follows from the kind of neuron that a request asks for.

#include "backend/layout/layout.h"
#include "backend/scalar_maths.h"

namespace spikefit {

inline Coding coding_of(const Request& request) { return scalar::coding_of(request.neuron_type); }

// The rows that one token has in an activation: what operations call `time_steps`.
inline int64_t rows_per_token(const Request& request) {
  return coding_of(request) == Coding::spikes ? request.time_steps : 1;
}

// How a layer's outputs are stored.
inline DType output_type(const Request& request, const Formats& formats) {
  switch (coding_of(request)) {
    case Coding::spikes:
      return DType::bit;
    case Coding::counts:
      return formats.count;
    case Coding::values:
      return formats.operand;
  }
  __builtin_unreachable();
}

// What a stored output of 1 is worth to the layer that reads it. A count stands for its share of the time steps.
inline float output_unit(const Request& request) {
  return coding_of(request) == Coding::counts ? 1 / static_cast<float>(request.time_steps) : 1;
}

}  // namespace spikefit
