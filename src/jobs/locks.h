#pragma once

#include <string>

#include "base/files.h"

// Locks that last while any process has their descriptor open, so that one can be handed to a child, and the kernel
// frees it when its holder dies. An empty descriptor means that someone else has it.
namespace spikefit::jobs {

// Host-wide, across accounts and homes.
Descriptor try_lock_device(const std::string& device);

// Held for a job from before it shows as live until after it has ended. Unlike a process id, it cannot be reused,
// and does not outlast a reboot.
Descriptor try_lock_job(const std::string& job_id);
bool is_job_locked(const std::string& job_id);

// Shared by all who use stored files that no job pins yet. `clean` leaves those files alone unless it has it alone.
Descriptor lease_home();
Descriptor try_lock_home();

}  // namespace spikefit::jobs
