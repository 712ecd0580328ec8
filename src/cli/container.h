#pragma once

#include <optional>
#include <string>
#include <vector>

namespace spikefit::cli {

// A container ends with its main process, and the kernel then kills every worker in it without warning. A process with
// the id 1 also ignores each signal for which it has no handler.
//
// So where this process is a container's main one, it forks. The child runs the command. The parent passes signals on
// to the command and the workers, and stays until they have all ended. It then gets the command's exit code here; any
// other process gets nothing. Call this before a thread starts.
std::optional<int> supervise_container(const std::vector<std::string>& arguments);

}  // namespace spikefit::cli
