#include "jobs/store/abandoned.h"

#include <algorithm>

#include "base/error.h"
#include "jobs/heartbeat.h"
#include "jobs/home.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"
#include "train/checkpoints.h"

namespace spikefit::jobs {
namespace {

// A worker that crashes prints a line, and one that is killed prints nothing.
std::string last_output(const std::string& job_id) try {
  const InputFile log(worker_log(job_id));
  std::string tail(static_cast<size_t>(std::min<int64_t>(log.size(), 500)), ' ');
  log.read_at(log.size() - std::ssize(tail), tail.data(), tail.size());
  return tail.erase(tail.find_last_not_of('\n') + 1);
} catch (const Error&) {
  return {};
}

Error cause_of_end(const Job& job) {
  if (job.host != host_name()) {
    return {ErrorKind::killed, message("worker_gone_elsewhere", "The worker on {host} is gone.", job.host)};
  }
  if (std::optional<Error> error = death_by_host(job.job_id)) return *error;
  if (const std::string output = last_output(job.job_id); !output.empty()) {
    return {ErrorKind::internal,
            message("worker_crashed", "The worker ended without a result, after printing: {output}", output)};
  }
  return {ErrorKind::killed, message("worker_killed", "The worker was killed before the job had ended.")};
}

}  // namespace

// Some file systems keep locks for each host apart, so a free lock alone proves nothing about another host's worker.
bool is_abandoned(const Job& job) {
  if (job.ended() || is_job_locked(job.job_id)) return false;
  return job.host == host_name() || has_fallen_silent(job.job_id);
}

void mark_abandoned(Record& record) {
  Job& job = record.job;
  const bool forced = record.stop_now && job.host == host_name();
  mark_ended(job, forced ? JobState::cancelled : JobState::interrupted);
  if (!forced) job.error = failure_of(cause_of_end(job));
  remove_tree(spare_space(job.job_id));
  try {
    if (const auto last = last_checkpoint(checkpoints_folder(job.job_id))) {
      job.checkpoint_step = ModelFolder(*last).config().step;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the job has ended all the same, and resume names the file.
  }
}

}  // namespace spikefit::jobs
