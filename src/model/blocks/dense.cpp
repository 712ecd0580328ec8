// The block of dense_chronospike: attention on spikes, then a feed-forward layer.

#include "model/blocks/block.h"
#include "model/layers.h"

namespace spikefit {
namespace {

Backward dense_forward(Layers& layers) {
  // x += out(fire(2 * attend(fire(qkv(encode(x))))))
  const Encoded before_attention = layers.encode("encode1");
  const op::Neurons qkv = layers.linear_fire("qkv", before_attention.neurons);
  const Attended read = layers.attend("read", qkv);
  const op::Neurons kept_read = layers.drop(read.neurons);
  layers.add_to_stream("out", kept_read);
  // x += down(fire(up(encode(x))))
  const Encoded before_up = layers.encode("encode2");
  const op::Neurons hidden = layers.drop(layers.linear_fire("up", before_up.neurons));
  layers.add_to_stream("down", hidden);

  return [=](Layers& back) {
    {
      const Planner::Scope scope(back.planner());
      const Tensor d_hidden = back.linear_and_neurons_backward("down", hidden, back.stream_gradient());
      back.encode_backward(before_up, back.linear_backward("up", before_up.neurons, d_hidden));
    }
    const Planner::Scope scope(back.planner());
    const Tensor d_read = back.linear_and_neurons_backward("out", kept_read, back.stream_gradient());
    const Tensor d_qkv = back.neurons_backward(qkv, back.attend_backward(qkv, read, d_read));
    back.encode_backward(before_attention, back.linear_backward("qkv", before_attention.neurons, d_qkv));
  };
}

}  // namespace

BlockDefinition dense_block(const Request& request) {
  const int64_t d = request.d_model;
  const double driving = driving_deviation(request), residual = residual_deviation(request);
  return {.linears = {{"qkv", d, 3 * d, driving},
                      {"out", d, d, residual},
                      {"up", d, 4 * d, driving},
                      {"down", 4 * d, d, residual}},
          .state = {{"encode1", 1, d}, {"read", request.seq_len, 3 * d}, {"encode2", 1, d}},
          .forward = dense_forward};
}

}  // namespace spikefit
