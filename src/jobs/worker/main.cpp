// The process of one job. spikefit starts it, with its locks already open.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <vector>

#include "jobs/launch/spawn.h"
#include "jobs/worker/worker.h"

namespace {

using namespace spikefit;

std::atomic<bool> stop = false;

// The launcher's own pipes and sockets would stay open for as long as the job runs.
void close_inherited_descriptors() {
  std::vector<int> open;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) open.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : open) {
    if (descriptor > jobs::kDeviceLockDescriptor) ::close(descriptor);
  }
}

// Linux may share the cores equally between sessions, which would undo `nice spikefit train` in this new one.
void keep_niceness() {
  if (const int niceness = ::getpriority(PRIO_PROCESS, 0); niceness != 0) {
    std::ofstream("/proc/self/autogroup") << niceness;
  }
}

// Leaves a word in the log, which becomes the job's error, and then dies of the signal as usual.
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
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stop = true; });
  // Past a file size limit, a write then fails like one to a full disk.
  for (const int signal : {SIGHUP, SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  // No child of this process may keep the locks alive.
  if (argc != 2 || ::fcntl(jobs::kJobLockDescriptor, F_SETFD, FD_CLOEXEC) != 0 ||
      ::fcntl(jobs::kDeviceLockDescriptor, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("spikefit-worker is started by spikefit, not by hand.\n", stderr);
    return 2;
  }
  try {
    close_inherited_descriptors();
    take_signals();
    keep_niceness();
    jobs::Trainer alone;
    jobs::run_worker(argv[1], Descriptor(jobs::kDeviceLockDescriptor), stop, alone);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
