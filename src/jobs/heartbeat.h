#pragma once

#include <optional>
#include <string>
#include <thread>

#include "base/files.h"
#include "spikefit/error.h"

// A killed worker cannot say why it died. So a live one keeps a small file up to date, with its process id, its host's
// boot id and the kernel's counts of kills for lack of memory. Whoever finds the worker gone compares them with the
// present ones.
namespace spikefit::jobs {

fs::path heartbeat_file(const std::string& job_id);

// Keeps the file up to date from a thread of its own, and removes it at the end. It never fails.
class Heartbeat {
 public:
  explicit Heartbeat(const std::string& job_id);
  Heartbeat(const Heartbeat&) = delete;
  ~Heartbeat();

 private:
  fs::path path_;
  Descriptor file_;
  std::jthread thread_;
};

// For a worker of this host that is gone: that the host restarted, or that the kernel killed it for lack of memory.
std::optional<Error> death_by_host(const std::string& job_id);

// Whether a worker has left a file that it stopped updating minutes ago. Any host can tell this.
bool has_fallen_silent(const std::string& job_id);

// Signals the process of this host that is running the job, if there is one. It does not read the store.
void signal_worker(const std::string& job_id, int signal);

}  // namespace spikefit::jobs
