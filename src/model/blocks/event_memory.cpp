// The block of sparse_event_memory: two sparse matrices, with a decaying trace of earlier tokens between them.

#include "model/blocks/block.h"
#include "model/layers.h"

namespace spikefit {
namespace {

Backward event_memory_forward(Layers& layers) {
  // x += down(fire(trace(up(encode(x)))))
  const Encoded input = layers.encode("encode");
  const op::Neurons hidden = layers.drop(layers.trace_fire("trace", "up", input.neurons));
  layers.add_to_stream("down", hidden);

  return [=](Layers& back) {
    const Planner::Scope scope(back.planner());
    const Tensor d_trace = back.linear_and_neurons_backward("down", hidden, back.stream_gradient());
    back.encode_backward(input, back.linear_backward("up", input.neurons, back.trace_backward(d_trace)));
  };
}

}  // namespace

BlockDefinition event_memory_block(const Request& request) {
  const int64_t d = request.d_model;
  const auto fan_in = [&](int64_t inputs) {
    return static_cast<int64_t>(std::ceil(request.connectivity * static_cast<double>(inputs)));
  };
  return {.linears = {{"up", d, 4 * d, driving_deviation(request), fan_in(d)},
                      {"down", 4 * d, d, residual_deviation(request), fan_in(4 * d)}},
          .state = {{"encode", 1, d}, {"trace", 1, 4 * d, false}},
          .forward = event_memory_forward,
          .slice_factor = 3};  // Each slice expands both matrices again.
}

}  // namespace spikefit
