#include "jobs/launch/launch.h"

#include <unistd.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "base/process.h"
#include "jobs/heartbeat.h"
#include "jobs/home.h"
#include "jobs/launch/spawn.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"
#include "request/request.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;

void mark_starting(Record& record, const Capacity& capacity) {
  Job& job = record.job;
  job.state = JobState::starting;
  job.phase = "allocating";
  job.capacity = capacity;
  job.host = host_name();
  job.owner = account_name(::geteuid());
  job.version = SPIKEFIT_VERSION;
  job.error.reset();
  job.ended_at.reset();
  record.stop_now = false;
}

void require_own_destination(Database& store, const Job& job) {
  if (!job.out) return;
  for (const Record& other : live_jobs(store)) {
    if (other.job.out != job.out) continue;
    fail_field("out", "destination_taken", "{job_id} is going to write its model to {path}.", other.job.job_id,
               *job.out);
  }
}

Descriptor create(Launch& launch, const Capacity& capacity) {
  Record& record = launch.record;
  Database store(Database::IfMissing::create);
  const std::string job_id = launch.new_id.empty() ? "job-" + random_hex(6) : launch.new_id;
  record.job.job_id = job_id;
  record.job.created_at = now();
  mark_starting(record, capacity);
  // A chosen id may be another job's, whose folder must stay.
  bool is_own_folder = launch.new_id.empty();
  try {
    Descriptor lock = try_lock_job(job_id);
    is_own_folder = is_own_folder || (lock && !is_model_or_job(store, job_id));
    if (!is_own_folder) fail(ErrorKind::conflict, "job_exists", "{job_id} exists already.", job_id);
    // The base is copied, because the job that it belongs to deletes its checkpoints as it goes on.
    if (launch.base_checkpoint) launch.base_checkpoint->copy_to(base_folder(job_id));
    store.transaction([&] {
      // Deleting a dataset or a model takes a transaction too, so what is found here stays until the job pins it.
      text::find_dataset(home_path(), record.dataset_id);
      if (record.base_model) open_model(store, *record.base_model);
      require_own_destination(store, record.job);
      if (launch.on_create) launch.on_create(store, job_id);
      insert_job(store, record);
    });
    return lock;
  } catch (...) {
    if (is_own_folder) remove_tree(job_folder(job_id));
    throw;
  }
}

Descriptor reclaim(Launch& launch, const Capacity& capacity) {
  const std::string job_id = launch.record.job.job_id;
  Database store;
  Descriptor lock;
  // A worker records its end a moment before it frees the job's lock.
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (true) {
    require_resumable(find_job(store, job_id).job);
    lock = try_lock_job(job_id);
    if (lock) break;
    if (std::chrono::steady_clock::now() > deadline) {
      fail(ErrorKind::conflict, "job_has_worker", "{job_id} still has a worker.", job_id);
    }
    std::this_thread::sleep_for(10ms);
  }
  // What the last worker left must not be taken for the cause of this one's end.
  remove_tree(heartbeat_file(job_id));
  remove_tree(worker_log(job_id));
  launch.record = update_job(store, job_id, [&](Record& record) {
    require_resumable(record.job);
    require_own_destination(store, record.job);
    mark_starting(record, capacity);
    record.job.request.gpu = launch.record.job.request.gpu;
    record.ranks = launch.query.ranks;
    record.threads = launch.query.threads;
  });
  return lock;
}

Job launch_worker(const Request& given, Launch launch, const Gate& gate, Peers& alone) {
  installed_program(kWorkerName);  // Nobody should wait for a launch that cannot start.
  const Admission admission = admit(given, launch.query, gate, alone);
  if (gate.on_admission) gate.on_admission();
  return start_admitted(launch, admission);
}

}  // namespace

Descriptor enlist(Launch& launch, const Capacity& capacity) {
  Descriptor lock = launch.record.job.job_id.empty() ? create(launch, capacity) : reclaim(launch, capacity);
  launch.lease = Descriptor();
  return lock;
}

Job start_admitted(Launch& launch, const Admission& admission) {
  const fs::path program = installed_program(kWorkerName);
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

Launch prepare_start(const Request& request, const TrainOptions& options, Peers& peers) {
  CapacityQuery query = query_for(request, Fetch::if_unknown);
  query.ranks = peers.ranks();
  if (query.request.device == Device::cpu) query.threads = peers.threads();
  // This refuses a batch that the ranks cannot share, before the others are involved.
  if (query.ranks > 1) assess(query, {});
  // Capacity is judged before the text is read. A caller that waits for memory still hears of a bad file now.
  refuse_early(request, query, options.gate, peers);
  return prepare_job(query, options);
}

Launch prepare_restart(const std::string& job_id, Peers& peers, const std::optional<std::string>& gpu) {
  Launch launch = prepare_resume(job_id);
  CapacityQuery& query = launch.query;
  if (gpu) {
    query.request.gpu = gpu;
    launch.record.job.request = query.request = request_from_json(spikefit::to_json(query.request));
  }
  query.ranks = peers.ranks();
  // A job keeps its thread count so as to end with the same bytes. Another number of ranks rules that out anyway.
  if (query.ranks != launch.record.ranks && query.request.device == Device::cpu) query.threads = peers.threads();
  if (query.ranks > 1) assess(query, {});
  return launch;
}

Job start_job(const Request& request, const TrainOptions& options, const std::string& new_id) {
  Peers alone;
  Launch launch = prepare_start(request, options, alone);
  launch.new_id = new_id;
  return launch_worker(request, std::move(launch), options.gate, alone);
}

Job resume_job(const std::string& job_id, const Gate& gate, const std::optional<std::string>& gpu) {
  Peers alone;
  Launch launch = prepare_restart(job_id, alone, gpu);
  const Request request = launch.record.job.request;
  // The memory may be gone because another resume of this job has taken it.
  const auto require_not_resumed = [&] {
    Database store;
    require_resumable(find_job(store, job_id).job);
  };
  Gate own_gate = gate;
  if (gate.on_refusal) {
    own_gate.on_refusal = [&](const Capacity& report) {
      require_not_resumed();
      return gate.on_refusal(report);
    };
  }
  try {
    return launch_worker(request, std::move(launch), own_gate, alone);
  } catch (const DoesNotFit&) {
    require_not_resumed();
    throw;
  }
}

}  // namespace spikefit::jobs
