#include "train/ranks/gpu_sums.h"

#include <dlfcn.h>

#include <algorithm>

#include "standin/streams.h"
#include "support/fails.h"

namespace spikefit {
namespace {

// Rank 0 of two.
struct Pair : GradientReducer {
  bool other_lacks_nccl = false;

  int rank() const override { return 0; }
  int ranks() const override { return 2; }
  void start_sum(float*, int64_t, void*) override {}
  void finish_sums() override {}
  void sum(std::span<double> values) override { values[1] += other_lacks_nccl ? 1 : 0; }
  void broadcast(std::span<std::byte>) override {}
  void scatter(std::span<int32_t>, int64_t) override {}
};

// A backward pass that fills two runs in turn, and then an update that reads them.
void expect_doubled(GpuSums& sums) {
  constexpr int64_t kRun = (1 << 20) + 3;
  std::vector<float> gradient(2 * kRun);
  std::vector<float> seen;
  Stream engine;
  for (float* run : {gradient.data() + kRun, gradient.data()}) {
    engine.work.emplace_back([run] { std::fill_n(run, kRun, 1.5F); });
    sums.start(run, kRun, &engine);
  }
  sums.finish();
  engine.work.emplace_back([&] { seen = gradient; });
  engine.run();
  EXPECT_EQ(std::ranges::count(seen, 3), 2 * kRun);
}

TEST(GpuSums, NcclRunsAfterTheBackwardPassAndBeforeTheUpdate) {
  ASSERT_NE(::dlopen(STANDIN_NCCL, RTLD_NOW), nullptr);
  Pair ranks;
  expect_doubled(*sums_by_nccl(ranks));
  ranks.other_lacks_nccl = true;
  EXPECT_TRUE(fails(ErrorKind::unavailable, "Rank 1 cannot load libnccl.so.2", [&] { sums_by_nccl(ranks); }));
}

TEST(GpuSums, RanksThatShareACardGoThroughTheHost) {
  const SpikefitMpiTable mpi{
      .start_sum = [](float* data, int64_t count) { std::for_each_n(data, count, [](float& x) { x *= 2; }); },
      .finish_sums = [] {}};
  expect_doubled(*sums_through_host(mpi));
}

}  // namespace
}  // namespace spikefit
