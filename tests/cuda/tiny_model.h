#pragma once

#include "base/random.h"
#include "model/engine.h"

namespace spikefit {

inline Spec tiny_spec(Device device, Precision precision) {
  Spec spec{.vocab_size = 43};
  spec.request.d_model = 32;
  spec.request.n_heads = 2;
  spec.request.time_steps = 2;
  spec.request.batch_size = 3;
  spec.request.seq_len = 12;
  spec.request.device = device;
  spec.request.precision = precision;
  return spec;
}

// Small ids are the common ones, as in text.
inline void tiny_windows(int64_t index, std::span<int32_t> window) {
  for (uint64_t at = 0; int32_t& token : window) {
    token = static_cast<int32_t>(42 / (1 + random_below(random_bits(1, index, at++), 42)));
  }
}

// Every tensor that has this slot, end to end.
inline std::vector<float> read_all(const Engine& engine, Slot slot) {
  std::vector<float> all;
  for (size_t number = 0; number < engine.tensors().size(); ++number) {
    const TensorInfo& tensor = engine.tensors()[number];
    if (tensor.is_index) continue;
    const size_t first = all.size();
    all.resize(first + tensor.shape[0] * (tensor.shape.size() == 2 ? tensor.shape[1] : 1));
    engine.read(number, slot, 0, tensor.shape[0], &all[first]);
  }
  return all;
}

// Copies what a checkpoint holds: the weights, and the optimizer's state.
inline void copy_state(const Engine& from, Engine& to) {
  for (size_t number = 0; number < from.tensors().size(); ++number) {
    const TensorInfo& tensor = from.tensors()[number];
    std::vector<float> values(tensor.shape.front() * tensor.shape.back());
    for (const Slot slot : {Slot::weights, optimizer_slot(0), optimizer_slot(1), optimizer_slot(2)}) {
      if (!tensor.has(slot)) continue;
      from.read(number, slot, 0, tensor.shape[0], values.data());
      to.write(number, slot, 0, tensor.shape[0], values.data());
    }
  }
}

}  // namespace spikefit
