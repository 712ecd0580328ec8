// Products with spikes run on tensor cores too: a chunk of rows at a time is unpacked to ones and zeros.

#include "backend/cuda/fire.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/sums.h"

namespace spikefit::cuda {
namespace {

// An item is a row's octet.
struct UnpackSpikes {
  using Team = OneThread;
  View spikes;
  View numbers;

  __device__ void operator()(int64_t item) const {
    const int64_t row = item / spikes.octets();
    const int64_t octet = item % spikes.octets();
    store(numbers, row, octet, octet_of_spikes(spikes.row<uint8_t>(row)[octet]));
  }
};

// Returns the part of `room` that will hold them.
View queue_unpack(const Context& context, const Tensor& spikes, const Tensor& room) {
  const View numbers = context[room].slice(0, spikes.rows).part(0, spikes.columns);
  launch(context, spikes.rows * numbers.octets(), UnpackSpikes{context[spikes], numbers});
  return numbers;
}

void queue_linear(const Context& context, const Tensor& spikes, const Tensor& room, const op::Matrix& matrix,
                  const View& output, bool accumulate) {
  context.products->queue({.left = {queue_unpack(context, spikes, room)},
                           .right = {context[matrix.operand]},
                           .output = output,
                           .accumulate = accumulate,
                           .bias = context.at<float>(matrix.bias)},
                          context.stream);
}

}  // namespace

void queue(const Context& context, const op::Linear& op, const Tensor& scratch) {
  const Tensor room = unpacking(op.input, op.matrix.operand.type).in(scratch).first;
  for_each_chunk(op.input.rows, room.rows, 1, [&](int64_t first, int64_t count) {
    const View output = context[op.output].slice(first, count);
    queue_linear(context, op.input.slice(first, count), room, op.matrix, output, op.accumulate);
  });
}

void queue(const Context& context, const op::LinearFire& op, const Tensor& scratch) {
  const Staging room = staging(op).in(scratch);
  const Layer layer(context, op.neurons);
  for_each_chunk(op.input.rows, room.first.rows, layer.time_steps, [&](int64_t first, int64_t count) {
    const View current = context[room.second].slice(0, count).part(0, op.matrix.operand.columns);
    queue_linear(context, op.input.slice(first, count), room.first, op.matrix, current, false);
    queue_fire(context, layer.slice(first, count), current);
  });
}

void queue(const Context& context, const op::WeightGradient& op, const Tensor& scratch) {
  const Tensor room = unpacking(op.input, op.output_gradient.type).in(scratch).first;
  const View gradient = context[op.output_gradient];
  const float unscale = 1 / context.loss_scale;
  for_each_chunk(op.input.rows, room.rows, 1, [&](int64_t first, int64_t count) {
    context.products->queue({.left = {queue_unpack(context, op.input.slice(first, count), room), true},
                             .right = {gradient.slice(first, count)},
                             .output = context[op.weight_gradient],
                             .accumulate = true,
                             .scale = unscale},
                            context.stream);
  });
  queue_column_sums(context, scratch, gradient, {}, unscale, context.flat(op.bias_gradient));
}

void queue(const Context& context, const op::InputGradient& op, const Tensor& /*scratch*/) {
  const View result = context[op.input_gradient];
  // No product is given a matrix of over 2^30 elements.
  const int64_t capacity = (int64_t{1} << 30) / std::max({op.weights.rows, op.weights.columns, int64_t{1024}});
  for_each_chunk(result.rows, capacity, 1, [&](int64_t first, int64_t count) {
    context.products->queue({.left = {context[op.output_gradient].slice(first, count)},
                             .right = {context[op.weights], true},
                             .output = result.slice(first, count)},
                            context.stream);
  });
  if (op.neurons.margins) queue_fire_backward(context, Layer(context, op.neurons), result);
}

}  // namespace spikefit::cuda
