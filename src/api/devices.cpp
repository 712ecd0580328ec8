#include <sys/stat.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "api/api.h"
#include "base/process.h"
#include "capacity/report.h"
#include "jobs/home.h"
#include "jobs/launch/spawn.h"
#include "jobs/store/store.h"

namespace spikefit {
namespace {

// By process id. Only this finds a distributed job, whose worker is the user's own command.
std::map<int64_t, Job> own_live_jobs() {
  std::map<int64_t, Job> found;
  try {
    jobs::Database store;
    for (const jobs::Record& record : jobs::live_jobs(store)) {
      if (record.job.worker_pid && record.job.host == jobs::host_name()) found[*record.job.worker_pid] = record.job;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the cards can be shown without a working home.
  }
  return found;
}

// A worker of any home has its job's id as its one argument, which other accounts can read.
void name_worker(Capacity::Process& process) {
  const fs::path folder = fs::path("/proc") / std::to_string(process.pid);
  std::ifstream arguments(folder / "cmdline");
  std::string program, job_id;
  std::getline(std::getline(arguments, program, '\0'), job_id, '\0');
  struct stat status{};
  if (fs::path(program).filename() != jobs::kWorkerName || !jobs::is_job_id(job_id)) return;
  process.job_id = job_id;
  if (::stat(folder.c_str(), &status) == 0) process.owner = account_name(status.st_uid);
}

}  // namespace

Devices devices() {
  Devices found = read_devices();
  const std::map<int64_t, Job> own = found.cards.empty() ? std::map<int64_t, Job>() : own_live_jobs();
  for (Devices::Card& card : found.cards) {
    for (Capacity::Process& process : card.processes) {
      if (const auto job = own.find(process.pid); job != own.end()) {
        process.job_id = job->second.job_id;
        process.owner = job->second.owner;
      } else {
        name_worker(process);
      }
    }
  }
  return found;
}

Json api::devices() { return wire::write(spikefit::devices()); }

}  // namespace spikefit
