// The SDK's functions on requests and jobs.
#include "api/training.h"

#include <chrono>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "jobs/heartbeat.h"
#include "jobs/launch/forecast.h"
#include "jobs/launch/launch.h"
#include "jobs/launch/text_check.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"
#include "request/request.h"

namespace spikefit {
namespace {

using namespace std::chrono_literals;

// Whether the job's lock becomes free within this time.
bool worker_leaves(const std::string& job_id, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (jobs::is_job_locked(job_id)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

}  // namespace

Capacity api::check(const Request& request, const CapacityOptions& options, jobs::Fetch fetch) {
  const std::optional<Memory> imagined = imagined_memory(options);
  CapacityQuery query = jobs::query_for(request, fetch);
  query.ranks = options.ranks;
  const Memory memory = imagined ? *imagined : read_memory(*query.request.device, 0, request.gpu);
  Capacity report = assess(query, memory);
  report.estimated_seconds = jobs::forecast_seconds(query, memory);
  if (const std::optional<Message> objection = jobs::text_objection(request)) {
    report.notes.push_back(message("text_unusable", "A launch would be refused. {cause}", *objection));
  }
  return report;
}

Gate api::gate_while(const std::function<bool()>& is_wanted) {
  if (!is_wanted) return {};
  const auto require_wanted = [is_wanted] {
    if (!is_wanted()) fail(ErrorKind::unavailable, "caller_left", "The caller has left, so nothing was started.");
  };
  return {.on_admission = require_wanted, .on_wait = [is_wanted](const Message&) { return is_wanted(); }};
}

Job api::follow(const std::string& job_id, const std::function<bool(const Job&)>& keep_waiting) {
  jobs::Database store;
  for (auto pause = 10ms;; pause = std::min(pause + 1ms, 100ms)) {
    Job job = jobs::find_job(store, job_id).job;
    // The worker records its end just before it exits, and the caller should find it gone.
    if (job.ended()) worker_leaves(job_id, 500ms);
    if (!keep_waiting(job) || job.ended()) return job;
    std::this_thread::sleep_for(pause);
  }
}

Capacity capacity(const Request& request, const CapacityOptions& options) {
  validate(request);
  return api::check(request, options, jobs::Fetch::if_unknown);
}

Job start(const Request& request, const TrainOptions& options) {
  validate(request);
  return jobs::start_job(request, options);
}

Job resume(const std::string& job_id, const Gate& gate, const std::optional<std::string>& gpu) {
  return jobs::resume_job(job_id, gate, gpu);
}

Job wait(const std::string& job_id, const OnProgress& on_progress) {
  return api::follow(job_id, [&](const Job& job) {
    if (on_progress) on_progress(job);
    return true;
  });
}

Job train(const Request& request, const TrainOptions& options, const OnProgress& on_progress) {
  return wait(start(request, options).job_id, on_progress);
}

Job find_job(const std::string& job_id) {
  jobs::Database store;
  return jobs::find_job(store, job_id).job;
}

Job cancel(const std::string& job_id, bool force) {
  // A stopped worker cannot see the request, and may be holding the store's write lock.
  if (force) jobs::signal_worker(job_id, SIGCONT);
  jobs::Database store;
  Job job = jobs::cancel_job(store, job_id, force).job;
  if (!force || job.ended()) return job;
  if (!worker_leaves(job_id, 2s)) {
    jobs::signal_worker(job_id, SIGKILL);
    worker_leaves(job_id, 2s);
  }
  return jobs::find_job(store, job_id).job;
}

}  // namespace spikefit
