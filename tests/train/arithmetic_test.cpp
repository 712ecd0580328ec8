// The schedule and the sampler, which need no engine.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "support/fails.h"
#include "train/checkpoints.h"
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
  EXPECT_EQ(schedule.validation_start(2, 3), 16);
}

TEST(Schedule, AValidationTextTakesThePlaceOfTheHeldOutEnd) {
  const Schedule schedule({.seq_len = 8}, 100, 41);
  EXPECT_EQ(schedule.training_tokens(), 100);
  EXPECT_EQ(schedule.final_windows(), 5);
  EXPECT_TRUE(
      fails(ErrorKind::invalid_request, "validation text is too short", [] { Schedule({.seq_len = 8}, 100, 8); }));
}

TEST(WindowOrder, EveryEpochTakesEachWindowOfItsCutOnce) {
  std::mt19937_64 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const auto seq_len = static_cast<int64_t>(2 + random() % 20);
    const auto tokens = static_cast<int64_t>(seq_len + 1 + random() % (trial % 2 == 0 ? 30 : 1500));
    const WindowOrder order(tokens, seq_len, trial);
    int64_t position = trial % 3 == 0 ? order.next_epoch(int64_t{1} << 59) : 0;
    for (int epoch = 0; epoch < 5; ++epoch) {
      std::vector<int64_t> starts;
      for (const int64_t end = order.next_epoch(position + 1); position < end;)
        starts.push_back(order.start(position++));
      std::ranges::sort(starts);
      std::vector<int64_t> cut;
      for (int64_t start = starts.at(0) % seq_len; start + seq_len < tokens; start += seq_len) cut.push_back(start);
      ASSERT_EQ(starts, cut) << tokens << " tokens, seq_len " << seq_len;
    }
  }
}

TEST(WindowOrder, EachEpochAndSeedHasItsOwnWellMixedOrder) {
  constexpr int64_t kWindows = 1000;
  std::set<std::vector<int64_t>> orders;
  for (int64_t draw = 0; draw < 20; ++draw) {
    const WindowOrder order((kWindows + 1) * 4, 4, draw % 2);
    std::vector<int64_t> windows;
    int rises = 0;
    for (int64_t i = 0; i < kWindows; ++i) {
      windows.push_back(order.start(draw / 2 * kWindows + i) / 4);
      rises += i > 0 && windows[i] > windows[i - 1] ? 1 : 0;
    }
    // A random order has 500 rises, give or take 9, and its first tenth has a mean of 500, give or take 27.
    EXPECT_NEAR(rises, 500, 40);
    EXPECT_NEAR(std::reduce(windows.begin(), windows.begin() + 100, 0.0) / 100, 500, 120);
    orders.insert(windows);
  }
  EXPECT_EQ(orders.size(), 20);
}

TEST(Schedule, TrainingFurtherFinishesTheBasesEpochUnlessItCountsEpochs) {
  const Request base{.batch_size = 5, .seq_len = 10, .steps = 8, .validation_fraction = 0};
  const auto windows_of = [](const Schedule& schedule, std::set<int64_t> starts = {}) {
    for (int64_t i = 0; i < schedule.steps() * 5; ++i) starts.insert(schedule.window_start(1 + i / 5, i % 5) / 10);
    return starts;
  };
  const Schedule first(base, 1010);
  Request request = base;
  request.steps = 12;
  Schedule further(request, 1010);
  further.continue_from(base, first.windows_read(8));
  EXPECT_EQ(windows_of(further, windows_of(first)).size(), 100);

  request.steps.reset();
  request.epochs = 1;
  Schedule whole(request, 1010);
  whole.continue_from(base, first.windows_read(8));
  EXPECT_EQ(whole.windows_read(0), 100);
  EXPECT_EQ(windows_of(whole).size(), 100);
}

TEST(Checkpoints, ComeEarlyWhereTheyAreCheapAndThenEveryFiveMinutes) {
  const auto times = [](double seconds_to_save) {
    std::vector<double> found = {0};
    while (found.size() < 8) found.push_back(found.back() + checkpoint_interval(found.back(), seconds_to_save, 300));
    return found;
  };
  EXPECT_EQ(times(0.01), (std::vector<double>{0, 10, 20, 40, 80, 160, 320, 620}));
  EXPECT_EQ(times(1), (std::vector<double>{0, 100, 200, 400, 700, 1000, 1300, 1600}));
  EXPECT_EQ(times(60).at(1), 300);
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
    ASSERT_TRUE(windows == 0 || schedule.validation_start(windows - 1, windows) + request.seq_len <
                                    tokens - schedule.training_tokens());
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
