// The head's gradients, where a probability is too small for a byte and the sum of many is not.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "model/engine.h"

namespace spikefit {
namespace {

// The first channel of every token's hidden state is about 1, and so is that of every word's row but the first two.
// Word 0 is every target, so the gain's gradient there is the whole probability of the words from 2 on, for each token.
// Their odds are 1 each, against `target` for word 0 and `rival` for word 1.
void expect_sum_kept(float target, float rival) {
  constexpr int64_t kWords = 256, kWidth = 16;
  Engine engine({{.d_model = kWidth, .num_blocks = 1, .batch_size = 1, .seq_len = 2, .device = Device::cpu}, kWords});
  const auto number_of = [&](std::string_view name) {
    return std::ranges::find(engine.tensors(), name, &TensorInfo::name) - engine.tensors().begin();
  };
  std::vector<float> ones(kWords * kWidth, 1), head(kWords * kWidth), bias(kWords, -1);
  for (int64_t word = 2; word < kWords; ++word) head[word * kWidth] = 1;
  bias[0] = std::log(target);
  bias[1] = std::log(rival);
  engine.write(number_of("embedding.weight"), Slot::weights, 0, kWords, ones.data());
  engine.write(number_of("readout_gain"), Slot::weights, 0, kWidth, ones.data());
  engine.write(number_of("head.weight"), Slot::weights, 0, kWords, head.data());
  engine.write(number_of("head.bias"), Slot::weights, 0, kWords, bias.data());
  engine.compute_gradient([](int64_t, std::span<int32_t> window) { std::ranges::fill(window, 0); });

  float gradient = 0;
  engine.read(number_of("readout_gain"), Slot::gradient, 0, 1, &gradient);
  const float others = (kWords - 2) / (kWords - 2 + target + rival);
  EXPECT_NEAR(gradient, others, others / 50);
}

TEST(Kernels, TheHeadKeepsTheSumOfSmallProbabilities) { expect_sum_kept(1, 600); }
TEST(Kernels, TheHeadKeepsWhatASureTargetLeaves) { expect_sum_kept(2e5, 1); }

}  // namespace
}  // namespace spikefit
