#include "capacity/device_lock.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "base/hash.h"

namespace spikefit {
namespace {

using namespace std::chrono_literals;

class DeviceLock : public testing::Test {
 protected:
  LockWaiter arrive(LockWaiter::Patience patience = {1h, 1h}) { return {device, new_ticket(), patience}; }

  // Waits out a patience of a few milliseconds.
  static Descriptor insist(LockWaiter& waiter) {
    for (int look = 0; look < 5000; ++look) {
      if (Descriptor lock = waiter.try_lock()) return lock;
      std::this_thread::sleep_for(1ms);
    }
    return Descriptor();
  }

  std::string device = "test-" + random_hex(8);
};

TEST_F(DeviceLock, ServesWaitersInTheOrderOfTheirArrival) {
  Descriptor lock = arrive().try_lock();
  ASSERT_TRUE(lock);
  std::vector<std::optional<LockWaiter>> line(5);
  for (auto& waiter : line) waiter = arrive();
  for (size_t next = 0; next < line.size(); ++next) {
    EXPECT_FALSE(line[next]->try_lock());
    lock = Descriptor();
    for (size_t later = line.size() - 1; later > next; --later) EXPECT_FALSE(line[later]->try_lock());
    lock = line[next]->try_lock();
    ASSERT_TRUE(lock);
    line[next].reset();
  }
}

TEST_F(DeviceLock, NamesItsHolder) {
  const Descriptor lock = arrive().try_lock();
  LockWaiter waiter = arrive();
  ASSERT_FALSE(waiter.try_lock());
  EXPECT_THAT(waiter.obstacle().text, testing::HasSubstr("process " + std::to_string(::getpid()) + " of "));
}

TEST_F(DeviceLock, PassesAWaiterThatLeavesItFree) {
  LockWaiter stopped = arrive();
  LockWaiter later = arrive({1h, 5ms});
  const Descriptor lock = insist(later);
  EXPECT_TRUE(lock);
  EXPECT_FALSE(stopped.try_lock());
}

TEST_F(DeviceLock, ThoseWhoPassAStuckHolderTakeTurnsEvenAfterItWakes) {
  Descriptor stuck = arrive().try_lock();
  std::optional<LockWaiter> first = arrive({5ms, 1h});
  LockWaiter second = arrive({2s, 1h});
  EXPECT_FALSE(second.try_lock());
  std::this_thread::sleep_for(2s);

  EXPECT_FALSE(second.try_lock()) << "The first in line has not had its turn.";
  Descriptor passing = insist(*first);
  ASSERT_TRUE(passing);
  first.reset();
  EXPECT_FALSE(second.try_lock());
  stuck = Descriptor();
  EXPECT_FALSE(arrive({1h, 0ms}).try_lock());
  passing = Descriptor();
  EXPECT_TRUE(second.try_lock());
}

TEST_F(DeviceLock, HasOneHolderEvenWhenNobodyKeepsToTheOrder) {
  std::atomic<int> inside = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 25; ++round) {
        LockWaiter waiter = arrive({1h, 0ms});
        const Descriptor lock = insist(waiter);
        ASSERT_TRUE(lock);
        EXPECT_EQ(++inside, 1);
        std::this_thread::sleep_for(200us);
        --inside;
      }
    });
  }
}

}  // namespace
}  // namespace spikefit
