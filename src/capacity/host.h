#pragma once

#include <filesystem>

#include "capacity/devices.h"

namespace spikefit {

// What this process could still take, and could ever hold, within the host and its enclosing cgroups. Swap does not
// count. `root` stands for "/", so that tests can lay out their own.
Memory read_host_memory(const std::filesystem::path& root = "/");

}  // namespace spikefit
