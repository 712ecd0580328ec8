#pragma once

#include <string>

#include "jobs/launch/admission.h"

namespace spikefit::jobs {

// Where a worker finds the locks that it was handed. It has no others.
inline constexpr int kJobLockDescriptor = 3;
inline constexpr int kDeviceLockDescriptor = 4;

// The installed spikefit-worker. Fails as `unavailable`.
fs::path worker_program();

// Starts the job's worker in a session of its own, and returns its process id.
int64_t spawn_worker(const fs::path& program, const std::string& job_id, const Descriptor& job_lock,
                     const Admission& admission);

}  // namespace spikefit::jobs
