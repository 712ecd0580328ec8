#pragma once

#include <functional>
#include <string>

#include "base/files.h"
#include "jobs/queue/ticker.h"

// How a home's queue gets its runner: the one process that starts its entries on this host.
//
// A marker file in the home says that entries may be waiting, and the runner holds a lock. Whoever finds the marker and
// can take the lock starts a runner. The marker is made and removed only inside transactions of the store, so an entry
// cannot arrive unnoticed as the runner leaves.
namespace spikefit::jobs {

// The runner is the worker's program, with this in place of a job's id. It finds its lock where a worker does.
inline constexpr const char* kRunnerArgument = "--queue";

fs::path queue_marker();
// Stands for this home in the devices' lines.
std::string queue_holder();

// Starts the runner, if entries wait and it is not running. With no marker, it costs one system call.
void take_up_queue();
// The same, for a caller that has other work, which a failure here must not stop.
void try_take_up_queue() noexcept;

// Takes the queue up at once, each second and at its end, unless `is_stopping`. So a runner that is killed is replaced
// for as long as the home has a server or a job.
class QueueWatch {
 public:
  explicit QueueWatch(std::function<bool()> is_stopping = [] { return false; });
  ~QueueWatch() { look(); }

 private:
  void look() const;

  std::function<bool()> is_stopping_;
  Ticker ticker_;
};

}  // namespace spikefit::jobs
