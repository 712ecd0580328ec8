#include "capacity/host.h"

#include <algorithm>
#include <map>

#include "base/cgroup.h"
#include "base/files.h"
#include "base/message.h"

namespace spikefit {
namespace {

using Counters = std::map<std::string, int64_t>;

constexpr int64_t kKib = 1024;

// A cgroup's memory, in bytes.
struct CgroupMemory {
  int64_t limit = INT64_MAX;
  int64_t used = 0;  // Without what the kernel would reclaim to make room.
};

// Past memory.high the kernel does not kill a process, but slows it almost to a stop.
CgroupMemory read_version_2(const fs::path& folder) {
  const int64_t limit = std::min(read_number(folder / "memory.max").value_or(INT64_MAX),
                                 read_number(folder / "memory.high").value_or(INT64_MAX));
  if (limit == INT64_MAX) return {};
  Counters stat = read_counters(folder / "memory.stat");
  const int64_t reclaimable = stat["active_file"] + stat["inactive_file"] + stat["slab_reclaimable"];
  return {limit, read_number(folder / "memory.current").value_or(0) - reclaimable};
}

// Version 1 does not say how much of a cgroup's kernel memory is reclaimable slab. It is at least what remains after
// taking away all that the whole host cannot reclaim.
int64_t least_reclaimable_slab(const fs::path& folder, Counters& meminfo) {
  const int64_t kernel = read_number(folder / "memory.kmem.usage_in_bytes").value_or(0);
  const int64_t pinned = meminfo["SUnreclaim:"] + meminfo["KernelStack:"] + meminfo["PageTables:"] + meminfo["Percpu:"];
  return std::clamp<int64_t>(kernel - pinned * kKib, 0, meminfo["SReclaimable:"] * kKib);
}

// hierarchical_memory_limit is the least limit of all enclosing cgroups, even of those that a container cannot see.
CgroupMemory read_version_1(const fs::path& folder, int64_t own_limit, Counters& meminfo) {
  Counters stat = read_counters(folder / "memory.stat");
  const int64_t limit = std::min(own_limit, stat.try_emplace("hierarchical_memory_limit", own_limit).first->second);
  if (limit >= meminfo["MemTotal:"] * kKib) return {};
  const int64_t reclaimable =
      stat["total_active_file"] + stat["total_inactive_file"] + least_reclaimable_slab(folder, meminfo);
  return {limit, read_number(folder / "memory.usage_in_bytes").value_or(0) - reclaimable};
}

double host_mb(int64_t bytes) { return static_cast<double>(bytes) / kBytesPerMb; }

}  // namespace

Memory read_host_memory(const fs::path& root) {
  Counters meminfo = read_counters(root / "proc/meminfo");
  if (!meminfo.contains("MemTotal:") || !meminfo.contains("MemAvailable:")) {
    return {.reason = message("host_memory_unreadable", "The host's free memory cannot be read from /proc/meminfo.")};
  }
  const int64_t host_total = meminfo["MemTotal:"] * kKib;
  int64_t available = meminfo["MemAvailable:"] * kKib;
  int64_t total = host_total;
  for (const fs::path& folder : enclosing_cgroups("memory", root)) {
    const std::optional<int64_t> v1_limit = read_number(folder / "memory.limit_in_bytes");
    const auto [limit, used] = v1_limit ? read_version_1(folder, *v1_limit, meminfo) : read_version_2(folder);
    if (limit >= host_total) continue;
    available = std::min(available, std::clamp<int64_t>(limit - used, 0, limit));
    total = std::min(total, limit);
  }
  return {.amounts = Memory::Amounts{host_mb(available), host_mb(total)}};
}

}  // namespace spikefit
