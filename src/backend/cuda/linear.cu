// Products with spikes run on tensor cores too: a chunk of rows at a time is unpacked to operands.

#include "backend/cuda/operations.h"
#include "backend/cuda/sums.cuh"

namespace spikefit::cuda {
namespace {

// An item is an octet of a row.
template <Format F>
struct AddBias {
  using Team = OneThread;
  Numbers<F> values;
  Floats bias;

  Items items() const { return {values.rows, values.octets()}; }
  Cost cost() const { return {bytes_of(values, values, bias)}; }

  __device__ void operator()(int row, int octet) const {
    store(values, row, octet, load(values, row, octet) + load(bias, 0, octet));
  }
};

// No product is given a matrix of over 2^30 elements.
int64_t most_rows(const Tensor& weights) {
  return (int64_t{1} << 30) / std::max({weights.rows, weights.columns, int64_t{1024}});
}

// Calls work(first, the spikes of a chunk of rows as operands), for a product with a matrix of this shape.
template <typename Work>
void for_each_unpacked(const Context& context, const Tensor& spikes, const Tensor& weights, DType operand,
                       const Tensor& scratch, const Work& work) {
  const Tensor room = needs_unpacking(spikes) ? unpacking(spikes, operand).in(scratch).first : Tensor{};
  for_each_chunk(
      spikes.rows, needs_unpacking(spikes) ? room.rows : most_rows(weights), 1,
      [&](int64_t first, int64_t count) { work(first, queue_unpack(context, spikes.slice(first, count), room)); });
}

op::Neurons some_rows(op::Neurons neurons, int64_t first, int64_t count) {
  neurons.spikes = neurons.spikes.slice(first, count);
  if (neurons.margins) neurons.margins = neurons.margins.slice(first, count);
  return neurons;
}

}  // namespace

void queue_add_bias(const Context& context, const Tensor& values, const Tensor& bias) {
  context.with_format_of(values, [&]<Format F>() { launch(context, AddBias<F>{context[values], context[bias]}); });
}

void queue(const Context& context, const op::Linear& op, const Tensor& scratch) {
  const Tensor& weights = op.matrix.operand;
  for_each_unpacked(context, op.input, weights, weights.type, scratch, [&](int64_t first, const View& input) {
    const View output = context[op.output].slice(first, input.rows);
    context.multiply({.left = {input},
                      .right = {context[weights]},
                      .output = output,
                      .scale = op.unit,
                      .addend = op.accumulate ? output : View{}});
  });
  const Tensor& pending = context.fusion.pending_bias;
  if (op.matrix.bias) queue_add_bias(context, pending ? pending : op.output, op.matrix.bias);
}

void queue(const Context& context, const op::LinearFire& op, const Tensor& scratch) {
  const Staging room = staging(op).in(scratch);
  for_each_chunk(op.input.rows, room.first.rows, op.neurons.time_steps, [&](int64_t first, int64_t count) {
    const View current = context[room.first].slice(0, count).part(0, op.matrix.operand.columns);
    context.multiply({.left = {queue_unpack(context, op.input.slice(first, count), room.second)},
                      .right = {context[op.matrix.operand]},
                      .output = current,
                      .scale = op.unit});
    queue_fire(context, some_rows(op.neurons, first, count), current, op.matrix.bias);
  });
}

void queue(const Context& context, const op::WeightGradient& op, const Tensor& scratch) {
  const float unscale = 1 / context.loss_scale;
  const View sums = context[op.weight_gradient];
  const auto add_chunk = [&](int64_t first, const View& input) {
    context.multiply({.left = {input, true},
                      .right = {context[op.output_gradient].slice(first, input.rows)},
                      .output = sums,
                      .scale = op.unit * unscale,
                      .addend = sums});
  };
  for_each_unpacked(context, op.input, op.weight_gradient, op.output_gradient.type, scratch, add_chunk);
  if (op.bias_gradient) queue_column_sums(context, scratch, op.output_gradient, {}, unscale, op.bias_gradient);
}

void queue(const Context& context, const op::InputGradient& op, const Tensor& scratch) {
  for_each_chunk(op.input_gradient.rows, most_rows(op.weights), 1, [&](int64_t first, int64_t count) {
    context.multiply({.left = {context[op.output_gradient].slice(first, count)},
                      .right = {context[op.weights], true},
                      .output = context[op.input_gradient].slice(first, count)});
  });
  if (op.neurons.margins) queue_fire_backward(context, op.neurons, op.input_gradient, scratch);
}

}  // namespace spikefit::cuda
