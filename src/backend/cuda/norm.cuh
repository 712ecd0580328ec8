#pragma once

// What the encoder and the readout share: rms_norm, and the residual stream's gradient.

#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"

namespace spikefit::cuda {

// 1 / rms of a row, by a whole warp. `values(octet)` gives an Octet.
template <typename Values>
__device__ inline float inverse_rms_of(int64_t columns, const Values& values) {
  float squares = 0;
  for (int64_t octet = lane(); 8 * octet < columns; octet += kWarp) {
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

// An op::Stream on the card.
struct StreamGradient {
  View gradient;
  View operand;  // Absent where it is `gradient` itself.
  float loss_scale;

  StreamGradient(const Context& context, const op::Stream& stream)
      : gradient(context[stream.gradient]),
        operand(stream.operand.offset == stream.gradient.offset ? View{} : context[stream.operand]),
        loss_scale(context.loss_scale) {}

  __device__ void set(int64_t row, int64_t octet, const Octet& values) const {
    store(gradient, row, octet, values);
    if (operand) store(operand, row, octet, loss_scale * values);
  }
};

}  // namespace spikefit::cuda
