#pragma once

#include <string>

#include "base/process.h"
#include "jobs/launch/admission.h"

namespace spikefit::jobs {

// Where a worker finds the locks that it was handed. It has no others.
inline constexpr int kJobLockDescriptor = 3;
inline constexpr int kDeviceLockDescriptor = 4;

inline constexpr const char* kWorkerName = "spikefit-worker";

// The path of one of spikefit's own programs. Fails as `unavailable`.
fs::path installed_program(const char* name);

// How the environment of a child that runs an engine differs from ours. `pin` is as in Memory.
Invocation::Environment engine_environment(const std::optional<std::string>& pin);

// Starts the job's worker in a session of its own, and returns its process id.
int64_t spawn_worker(const fs::path& program, const std::string& job_id, const Descriptor& job_lock,
                     const Admission& admission);

}  // namespace spikefit::jobs
