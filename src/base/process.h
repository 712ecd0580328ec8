#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/files.h"

namespace spikefit {

// A program to start.
struct Invocation {
  using Environment = std::map<std::string, std::optional<std::string>>;
  static constexpr int kNullDevice = -1;

  std::vector<std::string> arguments;  // The first is the program, which is looked up on PATH if it has no slash.
  // Our descriptors that become its 0, 1, 2 and so on.
  std::vector<int> descriptors = {kNullDevice, kNullDevice, kNullDevice};
  // Changes to our environment. A value that is not set removes the variable.
  Environment environment;
  // It gets a session of its own. Every signal has its default action, and is blocked until the program unblocks it.
  bool detached = false;
};

// Fails as `io`. The caller must reap the process.
pid_t spawn(const Invocation& invocation);

// A child process that is killed, if it is still running, when this object ends.
class ChildProcess {
 public:
  explicit ChildProcess(const Invocation& invocation) : pid_(spawn(invocation)) {}
  ChildProcess(const ChildProcess&) = delete;
  ~ChildProcess();

  // Its status, as waitpid() gives it, unless it is still running after this long.
  std::optional<int> wait(std::chrono::milliseconds patience);

 private:
  pid_t pid_;
  std::optional<int> status_;
};

// Reaps the child on a thread of its own, whenever it ends.
void reap_later(pid_t pid) noexcept;

// Two connected sockets of this type, such as SOCK_STREAM.
std::pair<Descriptor, Descriptor> socket_pair(int type);

// Closes what a program inherited by accident, so that it keeps no pipe or socket of its parent open.
void close_descriptors_above(int last_kept);

// The running processes of our PID namespace that have this command name.
std::vector<pid_t> processes_named(std::string_view name);

// The account's login name, or its number where it has no name.
std::string account_name(uid_t uid);

// While this exists, a kernel that runs out of memory kills this process before any other.
class PreferredOomVictim {
 public:
  PreferredOomVictim();
  PreferredOomVictim(const PreferredOomVictim&) = delete;
  ~PreferredOomVictim();

 private:
  int usual_score_ = 0;
};

}  // namespace spikefit
