#include "model/blocks.h"

namespace spikefit {

Block::Block(Pass& pass, std::span<const Layer> layers, const BlockMemory& memory)
    : up_(&layers[layers.size() - 2]), down_(&layers.back()) {
  if (up_->index) {
    // x += down(fire(trace(up(encode(x)))))
    before_feed_ = pass.encode("encode", memory.feed_carry);
    hidden_ = pass.trace_fire("trace", *up_, before_feed_.neurons, memory.trace);
    pass.add_to_stream(*down_, hidden_);
    return;
  }
  qkv_ = &layers[0];
  out_ = &layers[1];
  // x += out(fire(2 * attend(fire(qkv(encode(x))))))
  before_attention_ = pass.encode("encode1", memory.attention_carry);
  qkv_fired_ = pass.linear_fire("qkv", *qkv_, before_attention_.neurons);
  read_ = pass.attend("read", qkv_fired_, memory.cache);
  pass.add_to_stream(*out_, read_.neurons);
  // x += down(fire(up(encode(x))))
  before_feed_ = pass.encode("encode2", memory.feed_carry);
  hidden_ = pass.linear_fire("up", *up_, before_feed_.neurons);
  pass.add_to_stream(*down_, hidden_);
}

void Block::backward(Pass& pass) const {
  {
    const Planner::Scope scope(pass.planner());
    Tensor gradient = pass.linear_backward(*down_, hidden_, pass.stream_gradient());
    if (up_->index) gradient = pass.trace_backward(gradient);
    gradient = pass.linear_backward(*up_, before_feed_, gradient);
    pass.encode_backward(before_feed_, gradient);
  }
  if (qkv_ == nullptr) return;
  const Planner::Scope scope(pass.planner());
  Tensor gradient = pass.linear_backward(*out_, read_.neurons, pass.stream_gradient());
  gradient = pass.attend_backward(qkv_fired_, read_, gradient);
  gradient = pass.linear_backward(*qkv_, before_attention_, gradient);
  pass.encode_backward(before_attention_, gradient);
}

BlockMemory Block::take_memory(const Spec& spec, Planner& planner) {
  const int64_t d = spec.request.d_model, time_steps = spec.request.time_steps;
  BlockMemory memory{.feed_carry = planner.take(Use::saved, time_steps, d, DType::bit)};
  if (spec.request.architecture == Architecture::sparse_event_memory) {
    memory.trace = planner.take(Use::saved, time_steps, 4 * d);
  } else {
    memory.attention_carry = planner.take(Use::saved, time_steps, d, DType::bit);
    memory.cache = planner.take(Use::saved, spec.request.seq_len * time_steps, 3 * d, DType::bit);
  }
  return memory;
}

}  // namespace spikefit
