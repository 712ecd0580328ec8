#include "jobs/queue/take_up.h"

#include <unistd.h>

#include <algorithm>

#include "base/hash.h"
#include "jobs/home.h"
#include "jobs/launch/spawn.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"

namespace spikefit::jobs {
namespace {

// Hosts that share a home each have their own queue.
fs::path file_of_host(const char* ending) {
  std::string host = host_name();
  std::ranges::replace(host, '/', '+');
  return home_path() / ("queue-" + host + ending);
}

}  // namespace

fs::path queue_marker() { return file_of_host(".waiting"); }

std::string queue_holder() { return sha256(fs::weakly_canonical(home_path()).native()).substr(0, 12); }

void take_up_queue() {
  if (::access(queue_marker().c_str(), F_OK) != 0) return;
  const Descriptor lock = try_lock_file(file_of_host(".lock"));
  if (!lock) return;
  constexpr int kNull = Invocation::kNullDevice;
  static_assert(kJobLockDescriptor == 3);
  reap_later(spawn({.arguments = {installed_program(kWorkerName), kRunnerArgument},
                    .descriptors = {kNull, kNull, kNull, lock.get()},
                    .environment = engine_environment({}),
                    .detached = true}));
}

void try_take_up_queue() noexcept {
  try {
    take_up_queue();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next command tries again.
  }
}

QueueWatch::QueueWatch(std::function<bool()> is_stopping)
    : is_stopping_(std::move(is_stopping)), ticker_(std::chrono::seconds(1), [this] { look(); }) {
  look();
}

void QueueWatch::look() const {
  if (!is_stopping_()) try_take_up_queue();
}

}  // namespace spikefit::jobs
