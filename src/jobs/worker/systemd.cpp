#include "jobs/worker/systemd.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <thread>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/process.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;

// systemd names a unit's cgroup after the unit.
fs::path own_unit() {
  const fs::path version_1 = own_cgroup("name=systemd");
  return version_1.empty() ? own_cgroup("") : version_1;
}

bool is_login_session(const fs::path& unit) {
  return unit.filename().string().starts_with("session-") && unit.extension() == ".scope";
}

bool is_user_service(const fs::path& unit) {
  const auto is_user_manager = [](const fs::path& part) { return part.string().starts_with("user@"); };
  return unit.extension() == ".service" && std::ranges::any_of(unit.parent_path(), is_user_manager);
}

// Unless the user lingers, the user's systemd stops at the last logout, which a login session may well outlast.
bool user_lingers() { return std::ifstream("/var/lib/systemd/linger/" + account_name(::geteuid())).is_open(); }

// Whether leaving the unit could free this process from a limit that somebody set for it.
bool is_confined(const fs::path& unit) {
  for (const char* controller : {"memory", "cpu"}) {
    // Under cgroup v1, another manager such as Slurm may have placed the process for this controller.
    if (!unit.string().starts_with(own_cgroup(controller).string())) return true;
    for (const fs::path& folder : enclosing_cgroups(controller)) {
      // A slice above the user's own is no obstacle, as the new unit lies inside it too.
      const bool is_left = folder.filename() == unit.filename() ||
                           (is_user_service(unit) && folder.filename() == unit.parent_path().filename());
      if (is_left && sets_limits(folder)) return true;
    }
  }
  return false;
}

// The start of what systemd's D-Bus client prints. It is not set if the call fails, or if there is no such program.
std::optional<std::string> busctl(std::vector<std::string> arguments) try {
  arguments.insert(arguments.begin(), "busctl");
  const auto [ours, theirs] = socket_pair(SOCK_STREAM);
  ChildProcess client({.arguments = std::move(arguments),
                       .descriptors = {Invocation::kNullDevice, theirs.get(), Invocation::kNullDevice}});
  if (client.wait(5s) != 0) return {};
  std::array<char, 256> output{};
  ::recv(ours.get(), output.data(), output.size() - 1, MSG_DONTWAIT);
  return output.data();
} catch (const Error&) {
  return {};
}

}  // namespace

void move_to_own_scope(const std::string& job_id) {
  const fs::path unit = own_unit();
  if (!is_user_service(unit) && !(is_login_session(unit) && user_lingers())) return;
  if (is_confined(unit)) return;
  const std::string pid = std::to_string(::getpid());
  // clang-format off
  const bool accepted = busctl({
      "--user", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
      "StartTransientUnit", "ssa(sv)a(sa(sv))", "spikefit-" + job_id + '-' + pid + ".scope", "fail",
      "2", "PIDs", "au", "1", pid, "CollectMode", "s", "inactive-or-failed", "0"}).has_value();
  // clang-format on
  // systemd answers first and moves the process a moment later. The job's memory should be charged to the new unit.
  for (int look = 0; accepted && look < 100 && own_unit() == unit; ++look) std::this_thread::sleep_for(5ms);
}

std::optional<Message> logout_warning() {
  if (!is_login_session(own_unit()) || user_lingers()) return {};
  const std::optional<std::string> kills = busctl({"get-property", "org.freedesktop.login1", "/org/freedesktop/login1",
                                                   "org.freedesktop.login1.Manager", "KillUserProcesses"});
  if (!kills || !kills->starts_with("b true")) return {};
  return message("stops_at_logout",
                 "This host is set to end a user's processes at logout. The job would then save a checkpoint and stop. "
                 "Jobs that start after `loginctl enable-linger` keep running.");
}

}  // namespace spikefit::jobs
