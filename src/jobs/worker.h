#pragma once

#include <atomic>
#include <string>

#include "base/files.h"
#include "train/reducer.h"

namespace spikefit::jobs {

// Runs an enlisted job in this process, from its last checkpoint, and records how it ended. The caller holds the
// job's lock throughout. Setting `stop` saves a checkpoint and ends the job as `cancelled`.
// It throws only if the store cannot be used.
void run_worker(const std::string& job_id, Descriptor device_lock, const std::atomic<bool>& stop,
                GradientReducer* reducer = nullptr);

}  // namespace spikefit::jobs
