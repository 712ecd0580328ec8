// The process of one job. spikefit starts it, with its locks already open.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <vector>

#include "jobs/spawn.h"
#include "jobs/worker.h"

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

void take_signals() {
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
    jobs::Trainer alone;
    jobs::run_worker(argv[1], Descriptor(jobs::kDeviceLockDescriptor), stop, alone);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
