#pragma once

#include <string>

#include "base/files.h"

// Locks on a home's files. Each lasts while any process has its descriptor open, so it can be handed to a child, and
// the kernel frees it when its last holder dies. An empty descriptor means that another process holds the lock.
// capacity/device_lock.h has the lock on a device.
namespace spikefit::jobs {

// A job's lock is held from before the job shows as live until after it has ended. Unlike a process id, it cannot be
// reused, and does not outlast a reboot.
Descriptor try_lock_job(const std::string& job_id);
bool is_job_locked(const std::string& job_id);
fs::path job_lock(const std::string& job_id);

// A process that uses stored files which no job pins yet holds a lease, and any number may. `clean` removes such files
// only while it holds the home's lock, which excludes every lease.
Descriptor lease_home();
Descriptor try_lock_home();

// The same kind of lock on any file, which is made if it is missing.
Descriptor try_lock_file(const fs::path& path);

}  // namespace spikefit::jobs
