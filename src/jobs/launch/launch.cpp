#include "jobs/launch/launch.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "jobs/home.h"
#include "jobs/launch/spawn.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;

void mark_starting(Record& record, const Capacity& capacity) {
  Job& job = record.job;
  job.state = JobState::starting;
  job.phase = "allocating";
  job.capacity = capacity;
  job.host = host_name();
  job.error.reset();
  job.ended_at.reset();
  record.stop_now = false;
}

void require_own_destination(Database& store, const Job& job) {
  if (!job.out) return;
  for (const Record& other : live_jobs(store)) {
    if (other.job.out != job.out) continue;
    throw InvalidRequest("out", fmt::format("{} is going to write its model to {}.", other.job.job_id, *job.out));
  }
}

Descriptor create(Launch& launch, const Capacity& capacity) {
  Record& record = launch.record;
  Database store(Database::IfMissing::create);
  const std::string job_id = "job-" + random_hex(6);
  record.job.job_id = job_id;
  record.job.created_at = now();
  mark_starting(record, capacity);
  try {
    Descriptor lock = try_lock_job(job_id);
    // The other job deletes its checkpoints as it goes on.
    if (launch.base_checkpoint) launch.base_checkpoint->copy_to(base_folder(job_id));
    store.transaction([&] {
      // Deleting either takes a transaction too, so both are there from now on.
      text::find_dataset(home_path(), record.dataset_id);
      if (record.base_model) open_model(store, *record.base_model);
      require_own_destination(store, record.job);
      insert_job(store, record);
    });
    return lock;
  } catch (...) {
    remove_tree(job_folder(job_id));
    throw;
  }
}

Descriptor reclaim(Launch& launch, const Capacity& capacity) {
  const std::string job_id = launch.record.job.job_id;
  Database store;
  Descriptor lock;
  // A worker records its end a moment before it lets go.
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (true) {
    require_resumable(find_job(store, job_id).job);
    lock = try_lock_job(job_id);
    if (lock) break;
    if (std::chrono::steady_clock::now() > deadline)
      fail_uncoded(ErrorKind::conflict, "{} still has a worker.", job_id);
    std::this_thread::sleep_for(10ms);
  }
  launch.record = update_job(store, job_id, [&](Record& record) {
    require_resumable(record.job);
    require_own_destination(store, record.job);
    mark_starting(record, capacity);
    record.ranks = launch.query.ranks;
  });
  return lock;
}

Job launch_worker(const Request& given, Launch launch, const Gate& gate) {
  const fs::path program = worker_program();
  const Admission admission = admit(given, launch.query, gate);
  if (gate.on_admission) gate.on_admission();
  const Descriptor job_lock = enlist(launch, admission.capacity);
  Job& job = launch.record.job;
  try {
    job.worker_pid = spawn_worker(program, job.job_id, job_lock, admission);
    return job;
  } catch (const Error& error) {
    Database store;
    const auto record_failure = [&](Record& record) {
      mark_ended(record.job, JobState::failed);
      record.job.error = failure_of(error);
    };
    return update_job(store, job.job_id, record_failure).job;
  }
}

}  // namespace

Descriptor enlist(Launch& launch, const Capacity& capacity) {
  Descriptor lock = launch.record.job.job_id.empty() ? create(launch, capacity) : reclaim(launch, capacity);
  launch.lease = Descriptor();
  return lock;
}

Job start_job(const Request& request, const TrainOptions& options) {
  const CapacityQuery query = query_for(request, Fetch::if_unknown);
  // Capacity is judged before the text. One who waits hears of a bad file now, and not when the memory is free.
  refuse_early(request, query, options.gate);
  return launch_worker(request, prepare_job(query, options), options.gate);
}

Job resume_job(const std::string& job_id, const Gate& gate) {
  Launch launch = prepare_resume(job_id);
  const Request request = launch.record.job.request;
  // The memory may be gone because another resume of this job has taken it.
  const auto on_refusal = [&](const Capacity& report) {
    Database store;
    require_resumable(find_job(store, job_id).job);
    return gate.on_refusal && gate.on_refusal(report);
  };
  return launch_worker(request, std::move(launch), {on_refusal, gate.on_admission});
}

}  // namespace spikefit::jobs
