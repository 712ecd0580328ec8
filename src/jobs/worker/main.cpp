// The process of one job, or the runner of a queue. spikefit starts it, with its locks already open.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <string_view>

#include "base/process.h"
#include "capacity/device_lock.h"
#include "jobs/heartbeat.h"
#include "jobs/launch/spawn.h"
#include "jobs/queue/runner.h"
#include "jobs/queue/take_up.h"
#include "jobs/worker/signals.h"
#include "jobs/worker/systemd.h"
#include "jobs/worker/worker.h"

namespace {

using namespace spikefit;

// If memory runs out while a job takes its share, the kernel should kill that job and not one that is under way.
struct LoneTrainer : jobs::Trainer {
  std::unique_ptr<Engine> allocate(const Spec& spec) override {
    const PreferredOomVictim newcomer;
    return Trainer::allocate(spec);
  }
};

// Linux may share the cores equally between sessions, which would undo `nice spikefit train` in this new one.
void keep_niceness() {
  if (const int niceness = ::getpriority(PRIO_PROCESS, 0); niceness != 0) {
    std::ofstream("/proc/self/autogroup") << niceness;
  }
}

// Writes a line to the log, which becomes the job's error, and then dies of the signal as usual.
void report_crash(int signal) {
  const std::string_view words = signal == SIGBUS ? "Bus error: a file of this program shrank, or its storage failed.\n"
                                 : signal == SIGILL ? "Illegal instruction.\n"
                                                    : "Segmentation fault.\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, words.data(), words.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void take_signals() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL}) std::signal(signal, report_crash);
  jobs::handle_job_signals();
  // Past a file size limit, a write then fails like one to a full disk.
  for (const int signal : {SIGHUP, SIGXFSZ}) std::signal(signal, SIG_IGN);
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_runner = argc == 2 && std::string_view(argv[1]) == jobs::kRunnerArgument;
  const int last_lock = is_runner ? jobs::kJobLockDescriptor : jobs::kDeviceLockDescriptor;
  // No child of this process may keep the locks alive.
  if (argc != 2 || ::fcntl(jobs::kJobLockDescriptor, F_SETFD, FD_CLOEXEC) != 0 ||
      ::fcntl(last_lock, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("spikefit-worker is started by spikefit, not by hand.\n", stderr);
    return 2;
  }
  try {
    close_descriptors_above(last_lock);
    take_signals();
    keep_niceness();
    if (is_runner) {
      jobs::move_to_own_scope("queue");
      jobs::run_queue(Descriptor(jobs::kJobLockDescriptor), jobs::stop_requested());
      return 0;
    }
    Descriptor device_lock(jobs::kDeviceLockDescriptor);
    adopt_device_lock(device_lock);
    jobs::move_to_own_scope(argv[1]);
    const jobs::Heartbeat heartbeat(argv[1]);
    // A signal to stop may mean that the host is shutting down, and then no further job should start.
    const jobs::QueueWatch queue([] { return jobs::stop_requested().load(); });
    LoneTrainer trainer;
    jobs::run_worker(argv[1], std::move(device_lock), jobs::stop_requested(), trainer);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
