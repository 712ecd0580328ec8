#pragma once

// lane_maths.h with one float for a lane: for CUDA's threads, and for host code outside the CPU's kernels.

#include "backend/constants.h"

namespace spikefit::scalar {

using Lane = float;

SPIKEFIT_HOST_DEVICE inline Lane splat(float value) { return value; }
SPIKEFIT_HOST_DEVICE inline Lane select(bool condition, Lane yes, Lane no) { return condition ? yes : no; }
SPIKEFIT_HOST_DEVICE inline Lane lane_min(Lane a, Lane b) { return fminf(a, b); }
SPIKEFIT_HOST_DEVICE inline Lane lane_max(Lane a, Lane b) { return fmaxf(a, b); }
SPIKEFIT_HOST_DEVICE inline Lane lane_floor(Lane value) { return floorf(value); }
SPIKEFIT_HOST_DEVICE inline Lane lane_round(Lane value) { return rintf(value); }
SPIKEFIT_HOST_DEVICE inline Lane lane_sqrt(Lane value) { return sqrtf(value); }

#include "backend/lane_maths.h"

inline Coding coding_of(NeuronType type) {
  return with_neuron(type, [](auto neuron) { return decltype(neuron)::kCoding; });
}

}  // namespace spikefit::scalar
