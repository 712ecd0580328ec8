#pragma once

// What the encoder and the readout share: rms_norm, and its gradient.

#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"

namespace spikefit::cuda {

inline constexpr int kMostTimeSteps = 64;

struct OfEachStep {
  float at[kMostTimeSteps];
};

inline void check_time_steps(const op::Neurons& neurons) {
  if (neurons.time_steps <= kMostTimeSteps) return;
  throw std::logic_error("The encoder cannot take " + std::to_string(neurons.time_steps) + " time steps.");
}

// 1 / rms of a row, by a whole warp. `values(octet)` gives an Octet.
template <typename Values>
__device__ inline float inverse_rms_of(int columns, const Values& values) {
  float squares = 0;
  for (int octet = lane(); 8 * octet < columns; octet += kWarp) {
    const Octet x = values(octet);
    squares += dot(x, x);
  }
  return 1 / sqrtf(warp_sum(squares) / static_cast<float>(columns) + kNormEpsilon);
}

// The gradient of rms_norm's input. `mean_product` is the row's mean of gradient * normalized.
__device__ inline Octet norm_gradient(const Octet& gradient, const Octet& normalized, float mean_product,
                                      float inverse_rms) {
  return inverse_rms * (gradient + -mean_product * normalized);
}

// On the card, the stream's gradient is kept only as an operand.
inline View stream_gradient(const Context& context, const op::Stream& stream) {
  if (stream.gradient.offset != stream.operand.offset) throw std::logic_error("The stream's gradient has two copies.");
  return context[stream.operand];
}

}  // namespace spikefit::cuda
