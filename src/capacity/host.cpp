#include "capacity/host.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "base/cgroup.h"
#include "base/files.h"

namespace spikefit {
namespace {

// The lines "name value [unit]" of meminfo and memory.stat.
std::map<std::string, double, std::less<>> read_table(const fs::path& path) {
  std::map<std::string, double, std::less<>> table;
  std::ifstream file(path);
  int64_t value = 0;
  for (std::string name, unit; file >> name >> value; std::getline(file, unit))
    table[name] = static_cast<double>(value);
  return table;
}

// Empty for a missing file, or for "max".
std::optional<double> read_mb(const fs::path& path) {
  uint64_t bytes = 0;
  if (std::ifstream(path) >> bytes) return static_cast<double>(bytes) / kBytesPerMb;
  return {};
}

struct CgroupFiles {
  const char* limit;
  const char* usage;
  const char* active_file;
  const char* inactive_file;
};

// Version 2, then version 1.
constexpr CgroupFiles kCgroupFiles[] = {
    {"memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"}};

}  // namespace

Memory read_host_memory(const fs::path& root) {
  auto kib = read_table(root / "proc/meminfo");
  if (!kib.contains("MemTotal:") || !kib.contains("MemAvailable:")) {
    return {.reason = "The host's free memory cannot be read from /proc/meminfo."};
  }
  const double host_mb = kib["MemTotal:"] / 1024;
  Memory::Amounts amounts{kib["MemAvailable:"] / 1024, host_mb};
  for (const fs::path& folder : enclosing_cgroups("memory", root)) {
    for (const CgroupFiles& files : kCgroupFiles) {
      const std::optional<double> limit = read_mb(folder / files.limit);
      if (!limit || *limit >= host_mb) continue;
      auto bytes = read_table(folder / "memory.stat");
      const double reclaimable = (bytes[files.active_file] + bytes[files.inactive_file]) / kBytesPerMb;
      const double left = *limit - read_mb(folder / files.usage).value_or(0) + reclaimable;
      amounts.available_mb = std::min(amounts.available_mb, std::clamp(left, 0.0, *limit));
      amounts.total_mb = std::min(amounts.total_mb, *limit);
    }
  }
  return {.amounts = amounts};
}

}  // namespace spikefit
