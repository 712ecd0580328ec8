#include "jobs/heartbeat.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <iomanip>
#include <mutex>
#include <sstream>
#include <vector>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/process.h"
#include "jobs/home.h"
#include "jobs/launch/spawn.h"
#include "jobs/locks.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookEvery = 1s;
constexpr int kLooksPerBeat = 10;
// This allows for clocks that differ between hosts, and for a slow file server.
constexpr auto kSilence = 3min;
// The file is padded and written in place, so that a beat needs no new disk space.
constexpr size_t kFileBytes = 4096;

// A file with an "oom_kill" line, which counts the processes that the kernel has killed for lack of memory.
struct KillCounter {
  std::string path;
  int64_t kills = 0;
};

struct Beat {
  pid_t pid = 0;
  std::string boot_id;
  std::vector<KillCounter> counters;  // The narrowest first.
};

std::optional<int64_t> read_kills(const fs::path& path) {
  const auto counters = read_counters(path);
  const auto found = counters.find("oom_kill");
  return found != counters.end() ? std::optional(found->second) : std::nullopt;
}

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

// A cgroup may be removed with its last process. Under v2 the enclosing cgroups count its kills too; under v1 they do
// not. The whole host's count is used only where no cgroup has one.
std::vector<KillCounter> kill_counters() {
  std::vector<KillCounter> counters;
  const auto add = [&](const fs::path& path) {
    if (const std::optional<int64_t> kills = read_kills(path)) counters.push_back({path, *kills});
  };
  for (const fs::path& folder : enclosing_cgroups("memory")) {
    if (counters.empty()) add(folder / "memory.oom_control");
    add(folder / "memory.events");
  }
  if (counters.empty()) add("/proc/vmstat");
  return counters;
}

std::string present_beat() {
  std::ostringstream text;
  text << ::getpid() << ' ' << std::quoted(boot_id()) << '\n';
  for (const auto& [path, kills] : kill_counters()) text << std::quoted(path) << ' ' << kills << '\n';
  std::string padded = text.str();
  padded.resize(std::max(padded.size(), kFileBytes), ' ');
  return padded;
}

// A missing or damaged file gives a beat that says nothing.
Beat last_beat(const std::string& job_id) {
  std::string text(4 * kFileBytes, ' ');
  std::ifstream(heartbeat_file(job_id)).read(text.data(), std::ssize(text));
  std::istringstream file(text);
  Beat beat;
  if (!(file >> beat.pid >> std::quoted(beat.boot_id))) return {};
  for (KillCounter counter; file >> std::quoted(counter.path) >> counter.kills;) beat.counters.push_back(counter);
  return beat;
}

bool has_open(pid_t pid, const fs::path& file) {
  std::error_code error;
  for (fs::directory_iterator at("/proc/" + std::to_string(pid) + "/fd", error), end; !error && at != end;
       at.increment(error)) {
    if (std::error_code gone; fs::equivalent(at->path(), file, gone)) return true;
  }
  return false;
}

}  // namespace

fs::path heartbeat_file(const std::string& job_id) { return job_folder(job_id) / "heartbeat"; }

Heartbeat::Heartbeat(const std::string& job_id)
    : path_(heartbeat_file(job_id)), file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) {
  const auto write = [this](const std::string& beat) { return ::pwrite(file_.get(), beat.data(), beat.size(), 0); };
  std::string first = present_beat();
  write(first);
  thread_ = std::jthread([write, last = std::move(first)](const std::stop_token& stop) mutable {
    std::mutex mutex;
    std::condition_variable_any timer;
    std::unique_lock lock(mutex);
    for (int64_t look = 1; !timer.wait_for(lock, stop, kLookEvery, [&] { return stop.stop_requested(); }); ++look) {
      // A kill that this worker has survived must not be taken for its own.
      std::string beat = present_beat();
      if (beat != last || look % kLooksPerBeat == 0) write(beat);
      last = std::move(beat);
    }
  });
}

Heartbeat::~Heartbeat() { ::unlink(path_.c_str()); }

std::optional<Error> death_by_host(const std::string& job_id) {
  const Beat beat = last_beat(job_id);
  if (const std::string boot = boot_id(); !boot.empty() && !beat.boot_id.empty() && boot != beat.boot_id) {
    return Error(ErrorKind::killed, message("host_restarted", "The host restarted before the job had ended."));
  }
  for (const auto& [path, earlier] : beat.counters) {
    const std::optional<int64_t> kills = read_kills(path);
    if (!kills) continue;
    if (*kills <= earlier) break;
    return Error(ErrorKind::out_of_memory,
                 message("worker_killed_for_memory",
                         "The worker was killed, and {path} shows a new kill for lack of memory. Free some memory, or "
                         "raise its limit, and resume.",
                         path));
  }
  return {};
}

bool has_fallen_silent(const std::string& job_id) {
  // Opening the file makes an NFS client ask the server for its time, where stat() alone may answer from a cache.
  const Descriptor file(::open(heartbeat_file(job_id).c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return false;
  return std::chrono::system_clock::now() - std::chrono::system_clock::from_time_t(status.st_mtime) > kSilence;
}

void signal_worker(const std::string& job_id, int signal) {
  if (job_id.find('/') != std::string::npos) return;
  // A worker may not have written its first beat yet, and rank 0 of a distributed job has another name.
  std::vector<pid_t> candidates = processes_named(kWorkerName);
  candidates.push_back(last_beat(job_id).pid);
  // A process id may have been reused, so the process must also have this job's lock open.
  const auto worker =
      std::ranges::find_if(candidates, [&](pid_t pid) { return pid > 0 && has_open(pid, job_lock(job_id)); });
  if (worker != candidates.end()) ::kill(*worker, signal);
}

}  // namespace spikefit::jobs
