// The head's gradients, where a probability is too small for a byte and the sum of many is not.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "model/engine.h"

namespace spikefit {
namespace {

// The first channel of every token's hidden state is about 1, and so is that of every word's row but the likeliest's.
// That word is every target, so the gain's gradient there is the other words' whole probability.
TEST(Kernels, TheHeadKeepsTheSumOfSmallProbabilities) {
  constexpr int64_t kWords = 256, kWidth = 16;
  constexpr float kRatio = 1000;
  Engine engine({{.d_model = kWidth, .num_blocks = 1, .batch_size = 4, .seq_len = 64, .device = Device::cpu}, kWords});
  const auto number_of = [&](std::string_view name) {
    return std::ranges::find(engine.tensors(), name, &TensorInfo::name) - engine.tensors().begin();
  };
  std::vector<float> ones(kWords * kWidth, 1), head(kWords * kWidth), bias(kWords, -1);
  for (int64_t word = 1; word < kWords; ++word) head[word * kWidth] = 1;
  bias[0] = std::log(kRatio);
  engine.write(number_of("embedding.weight"), Slot::weights, 0, kWords, ones.data());
  engine.write(number_of("readout_gain"), Slot::weights, 0, kWidth, ones.data());
  engine.write(number_of("head.weight"), Slot::weights, 0, kWords, head.data());
  engine.write(number_of("head.bias"), Slot::weights, 0, kWords, bias.data());
  engine.compute_gradient([](int64_t, std::span<int32_t> window) { std::ranges::fill(window, 0); });

  float gradient = 0;
  engine.read(number_of("readout_gain"), Slot::gradient, 0, 1, &gradient);
  const float others = (kWords - 1) / (kWords - 1 + kRatio);
  EXPECT_NEAR(gradient, others, others / 50);
}

}  // namespace
}  // namespace spikefit
