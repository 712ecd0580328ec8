#pragma once

#include <atomic>

namespace spikefit::jobs {

// From now on, SIGINT and SIGTERM set stop_requested(), and SIGUSR1 asks for a checkpoint.
void handle_job_signals();
const std::atomic<bool>& stop_requested();

}  // namespace spikefit::jobs
