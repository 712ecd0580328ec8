#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace spikefit {

// The folders of this process's cgroup and of each that encloses it, innermost first, under both cgroup v1 (for
// `controller`) and v2. `root` stands for "/", so that tests can lay out their own.
std::vector<std::filesystem::path> enclosing_cgroups(std::string_view controller,
                                                     const std::filesystem::path& root = "/");

// The cores that this process may use: its affinity, within its cgroups' quotas. OMP_NUM_THREADS overrides it.
int usable_threads(const std::filesystem::path& root = "/");

}  // namespace spikefit
