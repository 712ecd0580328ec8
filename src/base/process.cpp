#include "base/process.h"

#include <fcntl.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "base/error.h"

namespace spikefit {
namespace {

using namespace std::chrono_literals;

constexpr const char* kOomScore = "/proc/self/oom_score_adj";
constexpr int kHighestOomScore = 1000;

std::vector<std::string> environment_of(const Invocation& invocation) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!invocation.environment.contains(std::string(text.substr(0, text.find('='))))) entries.emplace_back(text);
  }
  for (const auto& [name, value] : invocation.environment) {
    if (value) entries.push_back(name + '=' + *value);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The copies are numbered above the child's descriptors, so that placing one cannot overwrite another.
std::vector<Descriptor> copy_descriptors(const Invocation& invocation) {
  const Descriptor null_device(::open("/dev/null", O_RDWR | O_CLOEXEC));
  const auto count = static_cast<int>(invocation.descriptors.size());
  std::vector<Descriptor> copies;
  for (const int descriptor : invocation.descriptors) {
    const int source = descriptor == Invocation::kNullDevice ? null_device.get() : descriptor;
    if (!copies.emplace_back(::fcntl(source, F_DUPFD_CLOEXEC, count))) fail_on_file("start", invocation.arguments[0]);
  }
  return copies;
}

// A process's id in its own PID namespace, which is the last one on the NSpid line. A zombie gives zero.
pid_t innermost_pid(const fs::path& process) {
  std::ifstream status(process / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:\tZ")) return 0;
    if (line.starts_with("NSpid:")) return std::stoi(line.substr(line.rfind('\t')));
  }
  return status.eof() ? std::stoi(process.filename()) : 0;
}

}  // namespace

pid_t spawn(const Invocation& invocation) {
  std::vector<std::string> arguments = invocation.arguments;
  std::vector<std::string> environment = environment_of(invocation);
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(environment);
  const std::vector<Descriptor> copies = copy_descriptors(invocation);

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  for (int number = 0; const Descriptor& copy : copies)
    ::posix_spawn_file_actions_adddup2(&files, copy.get(), number++);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (invocation.detached) {
    sigset_t all;
    ::sigfillset(&all);
    ::posix_spawnattr_setsigmask(&attributes, &all);
    ::posix_spawnattr_setsigdefault(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }

  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, argv[0], &files, &attributes, argv.data(), envp.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail_on_file("start", arguments[0], error);
  return pid;
}

ChildProcess::~ChildProcess() {
  // A child that has not been reaped still owns its id, so the signal cannot reach another process.
  if (wait(0ms)) return;
  ::kill(pid_, SIGKILL);
  // Freeing much memory takes seconds, and a process that is stuck inside a GPU driver never ends.
  if (!wait(500ms)) reap_later(pid_);
}

std::optional<int> ChildProcess::wait(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (auto pause = 50us; !status_; pause = std::min(2 * pause, 2000us)) {
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) != 0) return status_ = status;
    if (std::chrono::steady_clock::now() >= deadline) break;
    std::this_thread::sleep_for(pause);
  }
  return status_;
}

void reap_later(pid_t pid) noexcept {
  // The new thread blocks every signal, because the caller may be waiting for one on a thread of its own.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread([pid] { ::waitpid(pid, nullptr, 0); }).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it costs a zombie until this process ends.
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_on_file("open", "a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void close_descriptors_above(int last_kept) {
  for (const fs::path& entry : entries_of("/proc/self/fd")) {
    if (const int descriptor = std::stoi(entry.filename()); descriptor > last_kept) ::close(descriptor);
  }
}

std::vector<pid_t> processes_named(std::string_view name) {
  std::error_code ignored;
  const fs::path own_namespace = fs::read_symlink("/proc/self/ns/pid", ignored);
  std::vector<pid_t> found;
  for (const fs::path& process : entries_of("/proc")) {
    if (process.filename().string().find_first_not_of("0123456789") != std::string::npos) continue;
    std::string command;
    std::getline(std::ifstream(process / "comm"), command);
    if (command != name || fs::read_symlink(process / "ns/pid", ignored) != own_namespace) continue;
    if (const pid_t pid = innermost_pid(process); pid > 0) found.push_back(pid);
  }
  return found;
}

std::string account_name(uid_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwuid_r(uid, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

PreferredOomVictim::PreferredOomVictim() {
  std::ifstream(kOomScore) >> usual_score_;
  std::ofstream(kOomScore) << kHighestOomScore;
}

PreferredOomVictim::~PreferredOomVictim() { std::ofstream(kOomScore) << usual_score_; }

}  // namespace spikefit
