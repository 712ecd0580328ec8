#pragma once

#include <concepts>

#include "backend/cuda/context.h"

namespace spikefit::cuda {

// Each queues its operation on the context's stream, and waits for nothing, so that it can be captured in a graph.
void queue(const Context& context, const op::Embed& op, const Tensor& scratch);
void queue(const Context& context, const op::Encode& op, const Tensor& scratch);
void queue(const Context& context, const op::Linear& op, const Tensor& scratch);
void queue(const Context& context, const op::LinearFire& op, const Tensor& scratch);
void queue(const Context& context, const op::Fire& op, const Tensor& scratch);
void queue(const Context& context, const op::Drop& op, const Tensor& scratch);
void queue(const Context& context, const op::Append& op, const Tensor& scratch);
void queue(const Context& context, const op::Attention& op, const Tensor& scratch);
void queue(const Context& context, const op::Trace& op, const Tensor& scratch);
void queue(const Context& context, const op::Readout& op, const Tensor& scratch);
void queue(const Context& context, const op::Logits& op, const Tensor& scratch);
void queue(const Context& context, const op::Loss& op, const Tensor& scratch);
void queue(const Context& context, const op::CountSpikes& op, const Tensor& scratch);
void queue(const Context& context, const op::ReadoutBackward& op, const Tensor& scratch);
void queue(const Context& context, const op::WeightGradient& op, const Tensor& scratch);
void queue(const Context& context, const op::InputGradient& op, const Tensor& scratch);
void queue(const Context& context, const op::FireBackward& op, const Tensor& scratch);
void queue(const Context& context, const op::AttentionBackward& op, const Tensor& scratch);
void queue(const Context& context, const op::EncodeBackward& op, const Tensor& scratch);
void queue(const Context& context, const op::EmbedBackward& op, const Tensor& scratch);
void queue(const Context& context, const op::Clear& op, const Tensor& scratch);
void queue(const Context& context, const op::Expand& op, const Tensor& scratch);
void queue(const Context& context, const op::Gather& op, const Tensor& scratch);
void queue(const Context& context, const op::Narrow& op, const Tensor& scratch);
void queue(const Context& context, const op::GradientNorm& op, const Tensor& scratch);
void queue(const Context& context, const op::AdamW& op, const Tensor& scratch);
void queue(const Context& context, const op::Momentum& op, const Tensor& scratch);
void queue(const Context& context, const op::Product& op, const Tensor& scratch);
void queue(const Context& context, const op::Descend& op, const Tensor& scratch);

template <typename Operation>
  requires std::same_as<Operation, op::Merge> || std::same_as<Operation, op::Quantize> ||
           std::same_as<Operation, op::Pack>
void queue(const Context& /*context*/, const Operation& /*op*/, const Tensor& /*scratch*/) {
  throw std::logic_error("A plan for cuda holds an operation that only the CPU's layout asks for.");
}

// ---- Parts that several operations share ----

// Fires on current + bias. The bias may be absent.
void queue_fire(const Context& context, const op::Neurons& neurons, const View& current, const Tensor& bias);
// In place, from the gradient of the spikes to that of the current. It also takes the sums that the Fusion asks for.
void queue_fire_backward(const Context& context, const op::Neurons& neurons, const Tensor& gradient,
                         const Tensor& scratch);
// Returns the spikes as operands: either themselves, or the part of `room` that will hold them.
View queue_unpack(const Context& context, const Tensor& spikes, const Tensor& room);
// The second half of op::Encode, which moves the late spikes to the next token's rows.
void queue_shift(const Context& context, const op::Encode& op, const Tensor& unshifted);
// Adds `bias` (1, columns) to each row.
void queue_add_bias(const Context& context, const Tensor& values, const Tensor& bias);
// Adds one to the context's `repeat`.
void queue_next_repeat(const Context& context);

}  // namespace spikefit::cuda
