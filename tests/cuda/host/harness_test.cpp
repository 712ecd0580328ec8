// Faults planted in small kernels, which the harness must catch.

#include <gtest/gtest.h>

#include "backend/cuda/launch.cuh"

namespace spikefit::cuda {
namespace {

enum class Fault { none, past_the_tensor, past_shared_memory, no_barrier, barrier_for_some, shuffle_for_some };

// Reverses 64 numbers, through shared memory.
struct Reverse {
  using Team = OneBlock<64, std::array<float, 64>>;
  float* values;
  Fault fault;

  Items items() const { return {1}; }
  Cost cost() const { return {}; }

  void operator()(int /*item*/, int /*part*/, std::array<float, 64>& shared) const {
    const int thread = thread_in_block();
    shared.data()[thread + (fault == Fault::past_shared_memory)] = values[thread + (fault == Fault::past_the_tensor)];
    if (fault == Fault::shuffle_for_some && lane() > 0) warp_sum(1);
    if (fault != Fault::no_barrier && (fault != Fault::barrier_for_some || thread < 32)) sync_block();
    values[thread] = shared[63 - thread];
  }
};

bool reverses(Fault fault) {
  Context context{.max_blocks = 1};
  const auto stream = create<Owned<cudaStream_t, cudaStreamDestroy>>("test", cudaStreamCreateWithFlags, 0U);
  const auto arena = create<Owned<void*, cudaFree>>("test", cudaMalloc, size_t{512});
  context.stream = stream.get();
  auto* values = static_cast<float*>(arena.get());
  for (int at = 0; at < 64; ++at) values[at] = static_cast<float>(at);
  harness::stand_in().fences = {{256, 256}};
  launch(context, Reverse{values, fault});
  check(cudaStreamSynchronize(context.stream), "test");
  harness::stand_in().fences = {};
  return values[0] == 63 && values[63] == 0;
}

TEST(Harness, AMissingBarrierGivesAWrongResult) {
  EXPECT_TRUE(reverses(Fault::none));
  EXPECT_FALSE(reverses(Fault::no_barrier));
}

TEST(HarnessDeathTest, DivergedThreadsAbort) {
  EXPECT_DEATH(reverses(Fault::barrier_for_some), "Threads have diverged");
  EXPECT_DEATH(reverses(Fault::shuffle_for_some), "Threads have diverged");
}

#ifdef __SANITIZE_ADDRESS__
TEST(HarnessDeathTest, AnIndexOneTooFarAborts) {
  EXPECT_DEATH(reverses(Fault::past_the_tensor), "use-after-poison");
  EXPECT_DEATH(reverses(Fault::past_shared_memory), "heap-buffer-overflow");
}
#endif

}  // namespace
}  // namespace spikefit::cuda
