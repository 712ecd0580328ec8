#include "backend/cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace spikefit::cpu {
namespace {

TEST(ThreadPool, RunsEachTaskOnceWithOrWithoutHelp) {
  ThreadPool pool(5);
  for (const bool helped : {true, false}) {
    std::vector<int> runs(23);
    const bool shared = pool.run(helped, [&] {
      for (int kernel = 0; kernel < 500; ++kernel) {
        pool.share(23, 1 + kernel % 5, &runs, [](const void* body, const Share& share) {
          auto& counts = *static_cast<std::vector<int>*>(const_cast<void*>(body));
          for (int64_t task = share.first; task < share.end; ++task) ++counts[task];
        });
      }
    });
    EXPECT_TRUE(shared);
    EXPECT_EQ(runs, std::vector(23, 500));
  }
}

TEST(ThreadPool, PassesOnAFailureAndWorksAfterwards) {
  ThreadPool pool(3);
  const ThreadPool::Call fail_last = [](const void*, const Share& share) {
    if (share.thread == 2) throw std::length_error("the last share");
  };
  EXPECT_THROW(pool.run(true, [&] { pool.share(3, 3, nullptr, fail_last); }), std::length_error);
  EXPECT_NO_THROW(pool.run(true, [&] { pool.share(2, 2, nullptr, fail_last); }));
}

}  // namespace
}  // namespace spikefit::cpu
