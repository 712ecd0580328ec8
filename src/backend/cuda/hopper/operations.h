#pragma once

// Faster forms of some operations under `mixed`, for cards of capability 9.0, which NVIDIA calls Hopper. Each returns
// whether it has queued the operation. It has not on other cards, or for sizes that it does not take.

#include "backend/cuda/context.h"

namespace spikefit::cuda::hopper {

#ifdef SPIKEFIT_HOPPER

// The first two leave the bias, and its gradient, to the caller.
bool queue(const Context& context, const op::Linear& op, const Tensor& scratch);
bool queue(const Context& context, const op::WeightGradient& op, const Tensor& scratch);
bool queue(const Context& context, const op::LinearFire& op, const Tensor& scratch);
bool queue(const Context& context, const op::InputGradient& op, const Tensor& scratch);

// Whether a product of these rows with these weights (inputs, outputs) is one for the kernels here.
inline bool takes(const Context& context, const Tensor& rows, const Tensor& weights) {
  return context.hopper && context.operand == Format::bf16 && rows.rows >= 128 && rows.offset % 16 == 0 &&
         weights.rows % 16 == 0 && weights.columns % 16 == 0 && weights.offset % 16 == 0 &&
         rounded_bytes(weights.rows, weights.columns) <= context.workspace.bytes() &&
         rounded_bytes(weights.columns, weights.rows) <= context.workspace.bytes();
}

#else

bool queue(const Context& /*context*/, const auto& /*op*/, const Tensor& /*scratch*/) { return false; }

#endif

}  // namespace spikefit::cuda::hopper
