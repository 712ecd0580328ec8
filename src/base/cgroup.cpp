#include "base/cgroup.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#include "base/files.h"

namespace spikefit {
namespace {

constexpr int64_t kMaxThreads = 1024;
// Where there is no memory limit, v1 shows a number just under 2^63.
constexpr int64_t kNoLimit = int64_t{1} << 62;

bool lists(const std::string& comma_separated, std::string_view item) {
  return ("," + comma_separated + ",").find("," + std::string(item) + ",") != std::string::npos;
}

// Gives zero where the folder sets no quota. Version 2 then says "max", and version 1 says -1.
int64_t quota_in_cores(const fs::path& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream v2(folder / "cpu.max"); v2) {
    v2 >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::max<int64_t>(1, quota / period) : 0;
}

}  // namespace

fs::path own_cgroup(std::string_view controller, const fs::path& root) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (lists(controllers, controller)) return path;
  }
  return {};
}

std::vector<fs::path> enclosing_cgroups(std::string_view controller, const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // "36 27 0:32 <root> <mount point> <options...> - <type> <source> <controllers>"
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped, top, mount_point, type, controllers;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> mount_point;
    std::istringstream(line.substr(dash + 3)) >> type >> skipped >> controllers;
    if (type != "cgroup2" && !lists(controllers, controller)) continue;

    const fs::path mounted = root / fs::path(mount_point).relative_path();
    fs::path inside = own_cgroup(type == "cgroup2" ? "" : controller, root).lexically_relative(top);
    if (inside.empty() || *inside.begin() == "..") continue;
    for (; !inside.empty() && inside != "."; inside = inside.parent_path()) folders.push_back(mounted / inside);
    folders.push_back(mounted);
  }
  return folders;
}

std::map<std::string, int64_t> read_counters(const fs::path& file) {
  std::map<std::string, int64_t> counters;
  std::ifstream lines(file);
  int64_t value = 0;
  for (std::string name, unit; lines >> name >> value; std::getline(lines, unit)) counters[name] = value;
  return counters;
}

std::optional<int64_t> read_number(const fs::path& file) {
  int64_t number = 0;
  if (std::ifstream(file) >> number) return number;
  return {};
}

bool sets_limits(const fs::path& folder) {
  const auto limits = [&](const char* file) { return read_number(folder / file).value_or(kNoLimit) < kNoLimit; };
  return limits("memory.max") || limits("memory.high") || limits("memory.limit_in_bytes") || quota_in_cores(folder) > 0;
}

int usable_threads(const fs::path& root) {
  if (const char* asked = std::getenv("OMP_NUM_THREADS")) {
    const int64_t threads = std::strtoll(asked, nullptr, 10);
    if (threads > 0) return static_cast<int>(std::min(threads, kMaxThreads));
  }
  cpu_set_t affinity;
  int64_t threads = std::max(1U, std::thread::hardware_concurrency());
  if (::sched_getaffinity(0, sizeof affinity, &affinity) == 0) threads = CPU_COUNT(&affinity);
  for (const fs::path& folder : enclosing_cgroups("cpu", root)) {
    if (const int64_t quota = quota_in_cores(folder)) threads = std::min(threads, quota);
  }
  return static_cast<int>(std::min(threads, kMaxThreads));
}

}  // namespace spikefit
