// A step whose gradient overflows fp16 is taken again at a smaller loss scale.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "cuda/tiny_model.h"
#include "stand_in.h"
#include "train/ranks/team.h"

namespace spikefit {
namespace {

// The first of two ranks. The other's gradient is zeros, but infinite in as many attempts as `overflows` says.
struct OtherRank : GradientReducer {
  int overflows = 0;
  int attempts = 0;

  int rank() const override { return 0; }
  int ranks() const override { return 2; }
  void start_sum(float* data, int64_t /*count*/, void* stream) override {
    ASSERT_EQ(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), cudaSuccess);
    if (attempts < overflows) data[0] = HUGE_VALF;
  }
  void finish_sums() override { ++attempts; }
  void sum(std::span<double> /*values*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/) override {}
  void scatter(std::span<int32_t> /*tokens*/, int64_t /*piece*/) override {}
};

struct Overflow : testing::Test {
  harness::StandIn& card = harness::stand_in() = {.capability = 75};
  Spec spec = tiny_spec(Device::cuda, Precision::mixed);

  Overflow() {
    spec.request.num_blocks = 1;
    spec.request.batch_size = 4;
    spec.request.micro_batch_size = 1;
    spec.request.dropout = 0.1;
  }
  ~Overflow() override { card = {}; }

  static void fill(Engine& engine, std::string_view name, float value) {
    const auto tensor = std::ranges::find(engine.tensors(), name, &TensorInfo::name);
    const std::vector<float> values(tensor->shape[0], value);
    engine.write(tensor - engine.tensors().begin(), Slot::weights, 0, tensor->shape[0], values.data());
  }

  // A large gain before the head makes every gradient behind it large.
  static void make_steep(Engine& engine) {
    engine.initialize();
    fill(engine, "readout_gain", 8000);
  }

  static StepResult step(Engine& engine, int64_t number, GradientReducer* reducer = nullptr) {
    Team team(engine, reducer);
    team.compute_gradient(number, tiny_windows);
    return team.update(number, 0.001);
  }
};

TEST_F(Overflow, TheStepIsTheOneThatBf16Takes) {
  Engine narrow(spec);
  make_steep(narrow);
  narrow.compute_gradient(tiny_windows);
  const double rate = narrow.activity().layers.back().firing_rate;
  const StepResult overflowed = narrow.update(1, 0.001);
  ASSERT_FALSE(overflowed.applied);
  const StepResult retried = step(narrow, 1);
  EXPECT_TRUE(retried.applied);
  EXPECT_EQ(retried.loss, overflowed.loss);
  EXPECT_EQ(narrow.activity().layers.back().firing_rate, rate);

  card.capability = 90;
  Engine wide(spec);
  make_steep(wide);
  EXPECT_NEAR(retried.gradient_norm / step(wide, 1).gradient_norm, 1, 0.06);
}

TEST_F(Overflow, ARunThatResumesAfterOneHasTheSameBytes) {
  Engine whole(spec);
  make_steep(whole);
  ASSERT_TRUE(step(whole, 1).applied);
  fill(whole, "readout_gain", 1);
  Engine resumed(spec);
  copy_state(whole, resumed);
  EXPECT_TRUE(step(whole, 2).applied);
  EXPECT_TRUE(step(resumed, 2).applied);
  EXPECT_TRUE(read_all(whole, Slot::weights) == read_all(resumed, Slot::weights));
}

TEST_F(Overflow, OnAnotherRankIsRetriedHereTooButNotForEver) {
  spec.ranks = 2;
  for (const auto& [overflows, attempts, applied] : {std::tuple{0, 1, true}, {2, 3, true}, {100, 5, false}}) {
    Engine engine(spec);
    engine.initialize();
    OtherRank other;
    other.overflows = overflows;
    EXPECT_EQ(step(engine, 1, &other).applied, applied);
    EXPECT_EQ(other.attempts, attempts);
  }
}

TEST_F(Overflow, NothingIsRetriedInBf16OrWhereTheLossIsNotFinite) {
  spec.ranks = 2;
  for (const int capability : {75, 90}) {
    card.capability = capability;
    Engine engine(spec);
    engine.initialize();
    if (capability == 75) fill(engine, "readout_gain", NAN);
    OtherRank other;
    other.overflows = 1;
    EXPECT_FALSE(step(engine, 1, &other).applied);
    EXPECT_EQ(other.attempts, 1);
  }
}

}  // namespace
}  // namespace spikefit
