#pragma once

#include <algorithm>
#include <random>

#include "model/spec.h"

namespace spikefit {

// Seeded requests for property tests.
class Draw {
 public:
  explicit Draw(uint64_t seed) : random_(seed) {}

  // As likely to have few digits as many.
  int64_t size(int64_t least, int64_t most) {
    std::uniform_real_distribution<double> exponent(std::log(least), std::log(most + 1));
    return std::clamp(static_cast<int64_t>(std::exp(exponent(random_))), least, most);
  }
  int pick(int choices) { return static_cast<int>(random_() % choices); }

  // With no size past those of `most`.
  Spec spec(const Request& most, int64_t vocab_size) {
    Spec spec{.vocab_size = size(2, vocab_size), .threads = 1 + pick(3)};
    Request& request = spec.request;
    request.architecture = static_cast<Architecture>(pick(2));
    request.neuron_type = static_cast<NeuronType>(pick(5));
    request.precision = static_cast<Precision>(pick(2));
    request.device = static_cast<Device>(pick(2));
    request.n_heads = size(1, 4);
    request.d_model = request.n_heads * size(8, most.d_model / 4);
    request.num_blocks = size(1, most.num_blocks);
    request.time_steps = size(1, most.time_steps);
    request.batch_size = size(1, most.batch_size);
    request.seq_len = size(2, most.seq_len);
    if (pick(2) == 0) request.micro_batch_size = size(1, request.batch_size);
    request.connectivity = static_cast<double>(size(1, 100)) / 100;
    if (request.architecture == Architecture::dense_chronospike) request.optimizer = static_cast<Optimizer>(pick(2));
    request.dropout = pick(2) * 0.2;
    request.firing_penalty = pick(2) * 0.5;
    return spec;
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace spikefit
