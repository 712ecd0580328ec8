#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "capacity/host.h"
#include "capacity/selection.h"
#include "support/scratch_folder.h"

namespace spikefit {
namespace {

class HostMemory : public testing::Test {
 protected:
  HostMemory() {
    root.write("proc/meminfo",
               "MemTotal:       16777216 kB\nMemFree:         1024 kB\nHugePages_Total:       0\n"
               "MemAvailable:    8388608 kB\nSwapFree:       99999999 kB\n");
  }

  void mount(const std::string& cgroup, const std::string& type) {
    root.write("proc/self/cgroup", cgroup + "\n");
    root.write("proc/self/mountinfo", "36 27 0:32 / /cg rw - " + type + "\n");
  }
  static std::string mb(int64_t count) { return std::to_string(count << 20) + "\n"; }
  std::pair<double, double> amounts() {
    const auto [available, total] = read_host_memory(root.path()).amounts.value();
    return {available, total};
  }

  ScratchFolder root;
};

TEST_F(HostMemory, IsMemAvailableWithoutSwap) { EXPECT_EQ(amounts(), std::pair(8192.0, 16384.0)); }

TEST_F(HostMemory, IsTheLeastOfAllEnclosingCgroups) {
  mount("0::/lab/user/job", "cgroup2 cgroup2 rw");
  root.write("cg/lab/user/job/memory.max", "max\n");
  root.write("cg/lab/user/memory.max", mb(2000));
  root.write("cg/lab/user/memory.current", mb(100));
  root.write("cg/lab/memory.max", mb(4000));
  root.write("cg/lab/memory.current", mb(3900));
  // `file` counts shared memory too, which cannot be reclaimed.
  root.write("cg/lab/memory.stat", "file " + mb(3000) + "inactive_file " + mb(300) + "active_file " + mb(200));
  EXPECT_EQ(amounts(), std::pair(600.0, 2000.0));
}

TEST_F(HostMemory, ReadsVersionOne) {
  mount("4:memory:/job", "cgroup cgroup rw,memory");
  root.write("cg/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("cg/job/memory.limit_in_bytes", mb(1000));
  root.write("cg/job/memory.usage_in_bytes", mb(900));
  root.write("cg/job/memory.stat", "inactive_file " + mb(1) + "total_inactive_file " + mb(50));
  EXPECT_EQ(amounts(), std::pair(150.0, 1000.0));
}

TEST_F(HostMemory, ObeysALimitAboveWhatVersionOneShows) {
  mount("4:memory:/", "cgroup cgroup rw,memory");
  root.write("cg/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("cg/memory.usage_in_bytes", mb(56));
  root.write("cg/memory.stat", "cache 0\nhierarchical_memory_limit " + mb(256));
  EXPECT_EQ(amounts(), std::pair(200.0, 256.0));
}

TEST_F(HostMemory, StaysUnderMemoryHigh) {
  mount("0::/", "cgroup2 cgroup2 rw");
  root.write("cg/memory.high", mb(256));
  root.write("cg/memory.current", mb(56));
  for (const std::string& max : {std::string("max\n"), mb(1000)}) {
    root.write("cg/memory.max", max);
    EXPECT_EQ(amounts(), std::pair(200.0, 256.0));
  }
}

TEST_F(HostMemory, CountsReclaimableSlabAsFree) {
  mount("0::/", "cgroup2 cgroup2 rw");
  root.write("cg/memory.max", mb(1000));
  root.write("cg/memory.current", mb(900));
  root.write("cg/memory.stat", "slab_reclaimable " + mb(700) + "slab_unreclaimable " + mb(50));
  EXPECT_EQ(amounts(), std::pair(800.0, 1000.0));
}

TEST_F(HostMemory, CountsTheSlabThatMustBeReclaimableUnderVersionOne) {
  root.write("proc/meminfo",
             "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\nSReclaimable: 2048000 kB\nSUnreclaim: 102400 kB\n");
  mount("4:memory:/", "cgroup cgroup rw,memory");
  root.write("cg/memory.limit_in_bytes", mb(1000));
  root.write("cg/memory.usage_in_bytes", mb(900));
  root.write("cg/memory.kmem.usage_in_bytes", mb(750));
  EXPECT_EQ(amounts(), std::pair(750.0, 1000.0));
}

TEST_F(HostMemory, IsZeroInACgroupThatIsOverItsLimit) {
  mount("0::/", "cgroup2 cgroup2 rw");
  root.write("cg/memory.max", mb(1000));
  root.write("cg/memory.current", mb(1001));
  EXPECT_EQ(amounts(), std::pair(0.0, 1000.0));
}

TEST_F(HostMemory, IsUnknownWithoutMeminfo) {
  const Memory memory = read_host_memory(root / "elsewhere");
  EXPECT_FALSE(memory.amounts);
  EXPECT_NE(memory.reason.value().text.find("/proc/meminfo"), std::string::npos);
}

// tests/e2e/test_devices.py has the cases that go through the driver.
const std::vector<std::string> kCards = {"GPU-aa", "GPU-ab", "GPU-cc"};

std::string chosen(const std::string& nvidia_visible_devices, int64_t rank = 0) {
  return select_card({{}, nvidia_visible_devices, {"GPU-cc", "GPU-ab", "GPU-aa"}, kCards}, rank).uuid;
}

TEST(Selection, ReadsNvidiaVisibleDevices) {
  EXPECT_EQ(chosen(" 1 , 0"), "GPU-ab");
  EXPECT_EQ(chosen("gpu-AB,0"), "GPU-ab");
  EXPECT_EQ(chosen("MIG-12"), "MIG-12");
  EXPECT_EQ(chosen("1,1,1"), "GPU-ab");
  EXPECT_EQ(chosen("7,3,5"), "GPU-cc");
  EXPECT_EQ(chosen("7,GPU-cc,5"), "GPU-ab");
  for (const char* no_card : {"3", "99999999999999999999999", "GPU-a", "GPU-dd"}) EXPECT_EQ(chosen(no_card), "");
  for (const char* no_list : {"", "none", "0:1", "nvidia.com/gpu=0", "-1"}) EXPECT_EQ(chosen(no_list), "GPU-cc");
}

TEST(Selection, GivesEachLocalRankItsCard) {
  EXPECT_EQ(chosen("all", 1), "GPU-ab");
  EXPECT_EQ(chosen("all", 3), "GPU-cc");
  EXPECT_EQ(chosen("2,0", 1), "GPU-aa");
  EXPECT_EQ(chosen("1", 5), "GPU-ab");
}

TEST(Selection, GivesTheDriversOwnNumberForTheCard) {
  const auto ordinal = [](const char* setting, int64_t rank) {
    return select_card({{}, setting, {"GPU-cc", "GPU-ab", "GPU-aa"}, kCards}, rank).ordinal;
  };
  EXPECT_EQ(ordinal("all", 1), 1);
  EXPECT_EQ(ordinal("0", 0), 2);
  EXPECT_EQ(ordinal("MIG-ab", 0), 1);
  EXPECT_EQ(ordinal("MIG-12", 0), std::nullopt);
}

TEST(Selection, AnySettingGivesARealCardOrAReason) {
  const std::vector<std::string> pieces = {",", ",", "0", "1", "2", "9", "GPU-", "a", "cc", " ", "all", "\xff", "-"};
  std::mt19937 random(3);
  for (int round = 0; round < 5000; ++round) {
    std::string setting;
    for (size_t count = random() % 7; count > 0; --count) setting += pieces[random() % pieces.size()];
    const Selection selection = select_card({{}, setting, kCards, kCards}, round % 4);
    EXPECT_EQ(std::ranges::count(kCards, selection.uuid), selection.reason ? 0 : 1) << setting;
  }
}

}  // namespace
}  // namespace spikefit
