#include "model/engine.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "draw.h"
#include "model/plan/slices.h"
#include "support/fails.h"

namespace spikefit {
namespace {

Spec tiny(Architecture architecture = Architecture::dense_chronospike) {
  return {{.architecture = architecture,
           .d_model = 24,
           .batch_size = 5,
           .seq_len = 9,
           .device = Device::cpu,
           .micro_batch_size = 2},
          50};
}

void counting(int64_t index, std::span<int32_t> window) {
  for (int32_t& token : window) token = static_cast<int32_t>(index++ % 50);
}

size_t number_of(const Engine& engine, std::string_view name) {
  return std::ranges::find(engine.tensors(), name, &TensorInfo::name) - engine.tensors().begin();
}

size_t size_of(const TensorInfo& tensor) { return tensor.shape[0] * (tensor.shape.size() == 2 ? tensor.shape[1] : 1); }

std::vector<float> all_of(const Engine& engine, Slot slot) {
  std::vector<float> values;
  for (size_t number = 0; number < engine.tensors().size(); ++number) {
    const TensorInfo& tensor = engine.tensors()[number];
    if (tensor.is_index || !tensor.has(slot)) continue;
    const size_t size = size_of(tensor);
    values.resize(values.size() + size);
    engine.read(number, slot, 0, tensor.shape[0], &values[values.size() - size]);
  }
  return values;
}

TEST(Engine, LeavesWeightsAndMomentsAloneWhenAStepIsNotFinite) {
  for (const float bad : {HUGE_VALF, NAN}) {
    Spec spec = tiny();
    if (std::isnan(bad)) spec.request.optimizer = Optimizer::muon;
    Engine engine(spec);
    const Slot state = engine.optimizer_slots().back().slot;
    engine.initialize();
    engine.compute_gradient(counting);
    ASSERT_TRUE(engine.update(1, 0.01).applied);
    const auto weights = all_of(engine, Slot::weights), moments = all_of(engine, state);
    const size_t bias = number_of(engine, "head.bias");
    engine.write(bias, Slot::weights, 49, 1, &bad);
    engine.compute_gradient(counting);
    const StepResult result = engine.update(2, 0.01);
    EXPECT_FALSE(result.applied);
    EXPECT_FALSE(std::isfinite(result.loss));
    engine.write(bias, Slot::weights, 49, 1, &weights.back());
    EXPECT_EQ(all_of(engine, Slot::weights), weights);
    EXPECT_EQ(all_of(engine, state), moments);
  }
}

TEST(Engine, HandsOverEachFinalGradientOnce) {
  for (const int threads : {1, 2}) {
    Spec spec = tiny();
    spec.threads = threads;
    ASSERT_EQ(tracks_of(spec), threads);
    Engine whole(spec), doubled(spec);
    whole.initialize();
    doubled.initialize();
    whole.compute_gradient(counting);
    doubled.compute_gradient(counting, [](float* data, int64_t count, void*) {
      std::for_each_n(data, count, [](float& value) { value *= 2; });
    });
    auto expected = all_of(whole, Slot::gradient);
    for (float& value : expected) value *= 2;
    EXPECT_EQ(all_of(doubled, Slot::gradient), expected);
    EXPECT_EQ(doubled.update(1, 0.01).loss, 2 * whole.update(1, 0.01).loss);
  }
}

// Windows are independent going forward, so the spikes are the same, and only the order of sums differs.
TEST(Engine, GivesTheSameGradientInAnyNumberOfTracks) {
  Draw draw(6);
  int tracked = 0;
  for (int number = 0; number < 40; ++number) {
    Spec spec = draw.spec({.d_model = 48, .num_blocks = 3, .time_steps = 3, .batch_size = 23, .seq_len = 90}, 60);
    spec.vocab_size += 50;
    spec.request.device = Device::cpu;
    spec.request.precision = Precision::fp32;
    const auto second_step = [&](int threads) {
      spec.threads = threads;
      Engine engine(spec);
      engine.initialize();
      engine.compute_gradient(counting);
      engine.update(1, 0);
      engine.compute_gradient(counting);
      return std::pair(all_of(engine, Slot::gradient), engine.evaluate(11, counting));
    };
    const auto [expected, expected_loss] = second_step(1);
    const auto [found, loss] = second_step(2 + draw.pick(4));
    tracked += tracks_of(spec) > 1 ? 1 : 0;
    EXPECT_NEAR(loss, expected_loss, 1e-5 * expected_loss) << number;
    const float largest = std::ranges::max(expected);
    for (size_t at = 0; at < found.size(); ++at) ASSERT_NEAR(found[at], expected[at], 1e-4 * largest) << number;
  }
  EXPECT_GE(tracked, 10);
}

TEST(Engine, MixedKeepsTheGradientsDirectionOnceTheModelIsSure) {
  Spec spec{{.d_model = 32, .num_blocks = 1, .time_steps = 2, .batch_size = 4, .seq_len = 24, .device = Device::cpu}};
  Engine mixed(spec);
  mixed.initialize();
  StepResult result;
  for (int step = 1; step <= 300; ++step) {
    mixed.compute_gradient([&](int64_t index, std::span<int32_t> window) { counting(step + 13 * index, window); });
    result = mixed.update(step, 0.01);
  }
  ASSERT_LT(result.loss, 0.005);
  spec.request.precision = Precision::fp32;
  Engine exact(spec);
  const std::vector<float> weights = all_of(mixed, Slot::weights);
  for (size_t number = 0, at = 0; const TensorInfo& tensor : exact.tensors()) {
    exact.write(number++, Slot::weights, 0, tensor.shape[0], &weights[at]);
    at += size_of(tensor);
  }
  mixed.compute_gradient(counting);
  exact.compute_gradient(counting);
  const auto a = all_of(mixed, Slot::gradient), b = all_of(exact, Slot::gradient);
  const auto dot = [](const auto& x, const auto& y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0); };
  EXPECT_GE(dot(a, b) / std::sqrt(dot(a, a) * dot(b, b)), 0.98);
}

TEST(Engine, RanksDrawTheMasksOfTheirOwnWindows) {
  Spec spec = tiny();
  spec.request.batch_size = 6;
  spec.request.dropout = 0.5;
  spec.request.precision = Precision::fp32;
  const auto gradient = [&](int ranks, BatchPlace place) {
    spec.ranks = ranks;
    Engine engine(spec);
    engine.initialize();
    engine.compute_gradient([&](int64_t index, auto window) { counting(place.first_window + index, window); }, {},
                            place);
    return all_of(engine, Slot::gradient);
  };
  const auto whole = gradient(1, {7, 0}), first = gradient(2, {7, 0}), second = gradient(2, {7, 3});
  for (size_t at = 0; at < whole.size(); ++at) ASSERT_NEAR(first[at] + second[at], whole[at], 1e-5);
  EXPECT_NE(gradient(1, {8, 0}), whole);
}

TEST(Engine, ShowsCountsAsThatManySpikes) {
  for (const Precision precision : {Precision::mixed, Precision::fp32}) {
    Spec spec = tiny();
    spec.purpose = Purpose::generation;
    spec.request.neuron_type = NeuronType::ilif;
    spec.request.precision = precision;
    Engine engine(spec);
    // With no weights, each current is its bias. These give 0, 1, 2, 3 and 4 spikes in the four time steps.
    const std::array<float, 5> currents = {0.2F, 0.5F, 1, 1.5F, 9};
    engine.write(number_of(engine, "blocks.0.up.bias"), Slot::weights, 0, 5, currents.data());
    engine.feed(1);
    const Raster up = engine.raster().at(4);
    ASSERT_EQ(up.name, "blocks.0.up");
    std::vector<std::string> trains(currents.size());
    for (size_t at = 0; at < 4 * trains.size(); ++at)
      trains[at / 4] += up.fired[at % 4 * up.channels + at / 4] ? '|' : '.';
    EXPECT_EQ(trains, (std::vector<std::string>{"....", ".|..", "|.|.", "||.|", "||||"}));
  }
}

TEST(Engine, RefusesAnIndexThatIsOutOfRangeOrOrder) {
  Engine engine(tiny(Architecture::sparse_event_memory));
  const size_t index = number_of(engine, "blocks.1.up.index");
  using Row = std::array<int32_t, 6>;
  engine.write(index, Slot::weights, 3, 1, Row{0, 1, 2, 3, 4, 23}.data());
  for (const Row& row : {Row{0, 1, 2, 3, 4, 24}, Row{-1, 1, 2, 3, 4, 5}, Row{0, 1, 2, 2, 4, 5}}) {
    EXPECT_TRUE(fails(ErrorKind::damaged, "Row 3 of blocks.1.up.index",
                      [&] { engine.write(index, Slot::weights, 3, 1, row.data()); }));
  }
}

TEST(Engine, RefusesATokenOutsideTheVocabularyOrThePlan) {
  Engine trainer(tiny());
  const WindowSource outside = [](int64_t, std::span<int32_t> window) { std::ranges::fill(window, 50); };
  EXPECT_TRUE(fails(ErrorKind::damaged, "Token 50", [&] { trainer.compute_gradient(outside); }));
  Spec spec = tiny();
  spec.purpose = Purpose::generation;
  Engine generator(spec);
  EXPECT_TRUE(fails(ErrorKind::damaged, "Token -1", [&] { generator.feed(-1); }));
  for (int32_t token = 0; token < 9; ++token) generator.feed(token);
  EXPECT_TRUE(fails(ErrorKind::too_large, "9 tokens", [&] { generator.feed(0); }));
}

}  // namespace
}  // namespace spikefit
