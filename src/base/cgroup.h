#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spikefit {

// In this file, `root` stands for "/", so that tests can lay out a host of their own.

// This process's path in a v1 controller's hierarchy, or in the v2 one for an empty `controller`. Empty if it has none.
std::filesystem::path own_cgroup(std::string_view controller, const std::filesystem::path& root = "/");

// The folders of this process's cgroup and of each that encloses it, innermost first, under both cgroup v1 (for
// `controller`) and v2.
std::vector<std::filesystem::path> enclosing_cgroups(std::string_view controller,
                                                     const std::filesystem::path& root = "/");

// The lines "name value [unit]" of a file such as memory.stat or /proc/meminfo. A missing file has none.
std::map<std::string, int64_t> read_counters(const std::filesystem::path& file);

// The number that a file such as memory.max holds. Empty for a missing file, or for "max".
std::optional<int64_t> read_number(const std::filesystem::path& file);

// Whether this one cgroup limits its processes' memory or processor time.
bool sets_limits(const std::filesystem::path& folder);

// The cores that this process may use: its affinity, within its cgroups' quotas. OMP_NUM_THREADS overrides it.
int usable_threads(const std::filesystem::path& root = "/");

}  // namespace spikefit
