#pragma once

#include <atomic>

#include "base/files.h"

namespace spikefit::jobs {

// Starts this host's entries, each in its turn, until none waits or `stop` is set. `lock` is the runner's.
// All that it knows is in the store, so it can be killed at any moment, and another goes on from there.
void run_queue(Descriptor lock, const std::atomic<bool>& stop);

}  // namespace spikefit::jobs
