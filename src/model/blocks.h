#pragma once

#include "model/pass.h"

namespace spikefit {

// One block of either architecture. Making it records its forward pass.
class Block {
 public:
  Block(Pass& pass, std::span<const Layer> layers, const BlockMemory& memory);
  void backward(Pass& pass) const;

  static BlockMemory take_memory(const Spec& spec, Planner& planner);

 private:
  const Layer *qkv_ = nullptr, *out_ = nullptr, *up_, *down_;  // The sparse block has no attention.
  Encoded before_attention_, before_feed_;
  op::Neurons qkv_fired_, hidden_;
  Attended read_;
};

}  // namespace spikefit
