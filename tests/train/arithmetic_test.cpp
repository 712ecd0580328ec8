// The schedule and the sampler, which need no engine.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "support/fails.h"
#include "train/sampling/sampler.h"
#include "train/schedule.h"

namespace spikefit {
namespace {

TEST(Schedule, WarmsUpThenFallsOnACosineToATenth) {
  const Schedule schedule({.learning_rate = 2, .steps = 2100}, 10000);
  EXPECT_DOUBLE_EQ(schedule.learning_rate(1), 0.02);
  EXPECT_DOUBLE_EQ(schedule.learning_rate(100), 2);
  EXPECT_DOUBLE_EQ(schedule.learning_rate(101), 2);
  EXPECT_DOUBLE_EQ(schedule.learning_rate(1101), 1.1);
  EXPECT_NEAR(schedule.learning_rate(2100), 0.2, 1e-5);
  EXPECT_DOUBLE_EQ(Schedule({.learning_rate = 2, .steps = 1}, 10000).learning_rate(1), 2);
  EXPECT_DOUBLE_EQ(Schedule({.learning_rate = 2, .steps = 4, .warmup_steps = 8}, 10000).learning_rate(4), 1);
}

TEST(Schedule, AnEpochCoversTheTrainingTokensOnce) {
  const Request request{.batch_size = 3, .seq_len = 10, .epochs = 2};
  EXPECT_EQ(Schedule(request, 1000).steps(), 60);
  EXPECT_EQ(Schedule(request, 1002).steps(), 62);
}

TEST(Schedule, RefusesTextThatIsTooShortAndNeverCutsTheWindow) {
  EXPECT_EQ(Schedule({.validation_fraction = 0}, 65).window_start(7, 3), 0);
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "needs 65 tokens", [] { Schedule({.validation_fraction = 0}, 64); }));
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "has 63 after 7 are held out", [] { Schedule({}, 70); }));
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "it has 0.", [] { Schedule({}, 0); }));
}

TEST(Schedule, WindowsReachEveryTrainingOffsetAndNoHeldOutToken) {
  const Schedule schedule({.seq_len = 8, .validation_fraction = 0.29}, 100);
  std::set<int64_t> starts;
  for (int64_t i = 0; i < 2000; ++i) starts.insert(schedule.window_start(1 + i / 16, i % 16));
  EXPECT_EQ(starts.size(), 63);
  EXPECT_EQ(*starts.rbegin() + 8, 70);
  EXPECT_EQ(schedule.final_windows(), 3);
  EXPECT_EQ(schedule.validation_start(2, 3), 71 + 16);
}

TEST(Schedule, ValidationKeepsToItsTokensAndAboutATwentiethOfTheRun) {
  std::mt19937_64 random(1);
  const auto up_to = [&](int bits) { return 1 + static_cast<int64_t>(random() >> (63 - random() % bits)); };
  for (int trial = 0; trial < 2000; ++trial) {
    const Request request{.batch_size = up_to(16), .seq_len = 1 + up_to(12), .steps = up_to(29)};
    const int64_t tokens = 3 * request.seq_len + up_to(40);
    const Schedule schedule(request, tokens);
    ASSERT_LE(schedule.final_windows() * request.seq_len, request.eval_tokens);
    const int64_t windows = schedule.interim_windows();
    ASSERT_EQ(windows > 0, tokens / 10 > request.seq_len);
    ASSERT_LE(static_cast<double>(windows) / 3, 0.05 * static_cast<double>(schedule.eval_every() * request.batch_size));
    ASSERT_TRUE(windows == 0 || schedule.validation_start(windows - 1, windows) + request.seq_len < tokens);
  }
  EXPECT_EQ(Schedule({.eval_every = 3}, 10000).eval_every(), 3);
}

// The definition, by sorting.
std::map<int32_t, double> chances(const std::vector<float>& logits, const Sampling& sampling) {
  std::vector<int32_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t token) { return logits[token]; });
  if (sampling.top_k > 0) order.resize(std::min<size_t>(order.size(), sampling.top_k));
  const auto weight = [&](int32_t token) { return std::exp(logits[token] / sampling.temperature); };
  double total = 0;
  for (const int32_t token : order) total += weight(token);
  std::map<int32_t, double> kept;
  double share = 0;
  for (size_t i = 0; i < order.size() && share < sampling.top_p * total; ++i) {
    share += kept[order[i]] = weight(order[i]);
  }
  for (auto& [token, chance] : kept) chance /= share;
  return kept;
}

TEST(Sampler, DrawsWhatTheDefinitionKeepsAsOftenAsItSays) {
  constexpr int kDraws = 3000;
  std::mt19937 random(2);
  for (uint64_t trial = 0; trial < 60; ++trial) {
    // Flat logits crowd one band, and rounded ones tie.
    std::normal_distribution<float> normal(0, trial % 3 == 0 ? 0.01F : 2.F);
    std::vector<float> logits(1 + random() % 70);
    for (float& logit : logits) logit = trial % 3 == 1 ? std::round(normal(random)) : normal(random);
    const Sampling sampling{.temperature = 0.5 + 0.25 * static_cast<double>(random() % 5),
                            .top_k = random() % 2 == 0 ? 0 : static_cast<int64_t>(1 + random() % 20),
                            .top_p = random() % 3 == 0 ? 1 : 0.0101 * static_cast<double>(1 + random() % 98),
                            .seed = trial};
    const std::map<int32_t, double> expected = chances(logits, sampling);
    Sampler sampler(sampling);
    std::map<int32_t, int> counts;
    for (int i = 0; i < kDraws; ++i) ++counts[sampler.draw(logits, i)];
    for (const auto& [token, count] : counts) ASSERT_TRUE(expected.contains(token)) << trial;
    for (const auto& [token, p] : expected) {
      ASSERT_NEAR(counts[token], p * kDraws, 5 * std::sqrt(p * (1 - p) * kDraws) + 2) << trial;
    }
  }
}

TEST(Sampler, EveryWayToBeGreedyTakesTheLikeliest) {
  std::vector<float> logits(250002, -1);
  logits[250001] = 3;
  for (const Sampling& sampling :
       {Sampling{.temperature = 0}, {.temperature = 1e-300}, {.top_k = 1}, {.top_p = 1e-9}}) {
    EXPECT_EQ(Sampler(sampling).draw(logits, 0), 250001);
  }
}

TEST(Sampler, RefusesBadSettingsAndLogits) {
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "temperature", [] { Sampler({.temperature = NAN}); }));
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "top_k", [] { Sampler({.top_k = -1}); }));
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "top_p", [] { Sampler({.top_p = 0}); }));
  for (const size_t place : {0, 20, 34}) {
    std::vector<float> logits(35);
    logits[place] = NAN;
    EXPECT_TRUE(fails(ErrorKind::diverged, "not finite", [&] { Sampler({}).draw(logits, 0); }));
  }
}

}  // namespace
}  // namespace spikefit
