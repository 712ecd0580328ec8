#include "jobs/locks.h"

#include <fcntl.h>

#include "base/error.h"
#include "jobs/home.h"

namespace spikefit::jobs {
namespace {

fs::path home_lock() { return make_home() / "lock"; }

Descriptor lock_file(const fs::path& path, short type, int command) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) fail_on_file("write", path);
  struct flock range{.l_type = type, .l_whence = SEEK_SET};
  while (::fcntl(file.get(), command, &range) != 0) {
    if (errno == EAGAIN || errno == EACCES) return Descriptor();
    if (errno != EINTR) fail_on_file("lock", path);
  }
  return file;
}

}  // namespace

fs::path job_lock(const std::string& job_id) { return job_folder(job_id) / "lock"; }

Descriptor try_lock_job(const std::string& job_id) {
  make_folder(job_folder(job_id));
  return try_lock_file(job_lock(job_id));
}

bool is_job_locked(const std::string& job_id) {
  const Descriptor file(::open(job_lock(job_id).c_str(), O_RDONLY | O_CLOEXEC));
  // In doubt the worker counts as alive, because a second worker would write to the same checkpoints.
  if (!file) return errno != ENOENT;
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return ::fcntl(file.get(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

Descriptor lease_home() { return lock_file(home_lock(), F_RDLCK, F_OFD_SETLKW); }
Descriptor try_lock_home() { return try_lock_file(home_lock()); }
Descriptor try_lock_file(const fs::path& path) { return lock_file(path, F_WRLCK, F_OFD_SETLK); }

}  // namespace spikefit::jobs
