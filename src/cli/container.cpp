#include "cli/container.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iterator>
#include <set>

#include "base/process.h"
#include "jobs/launch/spawn.h"

namespace spikefit::cli {
namespace {

// Under `docker run --init`, process 1 is a small program that runs the rest of its command line and ends with it.
bool is_main_process(const std::vector<std::string>& arguments) {
  if (::getpid() == 1) return true;
  if (::getppid() != 1 || arguments.empty()) return false;
  std::string own = std::string("spikefit") + '\0';
  for (const std::string& argument : arguments) own += argument + '\0';
  std::ifstream file("/proc/1/cmdline");
  return std::string(std::istreambuf_iterator<char>(file), {}).ends_with(own);
}

int supervise(pid_t command, const sigset_t& signals) {
  constexpr timespec kLookEvery{.tv_nsec = 200'000'000};
  std::optional<int> exit_code;
  bool stopping = false;
  std::set<pid_t> asked_to_stop;
  while (true) {
    // Not every worker is a child of this process, so their ends are polled for.
    siginfo_t info{};
    const int signal = ::sigtimedwait(&signals, &info, exit_code || stopping ? &kLookEvery : nullptr);
    int status = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (child == command) exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    // A terminal sends its signals to the command as well.
    if (signal > 0 && signal != SIGCHLD && !exit_code && info.si_code != SI_KERNEL) ::kill(command, signal);
    stopping |= signal == SIGTERM || signal == SIGINT;

    const std::vector<pid_t> workers = processes_named(jobs::kWorkerName);
    if (exit_code && workers.empty()) return *exit_code;
    for (const pid_t worker : workers) {
      if (signal == SIGUSR1) ::kill(worker, SIGUSR1);
      if (stopping && asked_to_stop.insert(worker).second) ::kill(worker, SIGTERM);
    }
  }
}

}  // namespace

std::optional<int> supervise_container(const std::vector<std::string>& arguments) {
  if (!is_main_process(arguments)) return {};
  sigset_t signals;
  sigset_t before;
  ::sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1}) ::sigaddset(&signals, signal);
  std::signal(SIGCHLD, SIG_DFL);
  ::pthread_sigmask(SIG_BLOCK, &signals, &before);
  if (const pid_t command = ::fork(); command > 0) return supervise(command, signals);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return {};
}

}  // namespace spikefit::cli
