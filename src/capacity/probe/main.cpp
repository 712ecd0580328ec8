// spikefit-probe cuda|nvml: calls NVIDIA's libraries, so that a hang or a crash in them harms only this process.

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <thread>
#include <vector>

#include "capacity/probe/libraries.h"

namespace {

template <typename Message>
void say(const Message& message) {
  if (::send(STDIN_FILENO, &message, sizeof message, MSG_NOSIGNAL) < 0) ::_exit(1);
}

// An inherited descriptor may be a device's lock, which this process must not keep alive.
void close_inherited_files() {
  std::vector<int> open;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    open.push_back(std::stoi(entry.path().filename()));
  }
  for (const int fd : open) {
    if (fd > STDERR_FILENO) ::close(fd);
  }
}

// This runs on a thread of its own, so it works even while the main thread is stuck in the driver.
void end_with_the_parent() {
  pollfd parent{.fd = STDIN_FILENO, .events = POLLRDHUP};
  while (::poll(&parent, 1, -1) <= 0) {
  }
  ::_exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace spikefit::probe;
  const std::string_view mode = argc == 2 ? argv[1] : "";
  if (mode != "cuda" && mode != "nvml") {
    std::fputs("spikefit-probe is a helper that spikefit starts. Run `spikefit devices`.\n", stderr);
    return 2;
  }
  close_inherited_files();
  // Slurm sends its warning to every process of a job step.
  std::signal(SIGUSR1, SIG_IGN);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::thread(end_with_the_parent).detach();

  ::alarm(kStartSeconds);
  const Inventory inventory = mode == "cuda" ? list_cuda_devices() : open_nvml();
  ::alarm(0);
  say(inventory);
  if (mode == "nvml" && !inventory.fault) {
    for (Question asked; ::recv(STDIN_FILENO, &asked, sizeof asked, 0) == sizeof asked;) {
      say(read_card(asked, inventory));
    }
  }
  ::_exit(0);
}
