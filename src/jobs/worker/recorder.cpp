#include "jobs/worker/recorder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>

#include "jobs/home.h"
#include "jobs/store/store.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kPollEvery = 100ms;
constexpr auto kWriteEvery = 200ms;
constexpr auto kLongestRest = 5s;
// A worker rests this many times as long as its last write took, so that many can share a store on a slow disk.
constexpr int kRestFactor = 20;
constexpr off_t kSpareBytes = 256 << 10;

void hold_spare_space(const std::string& job_id) {
  const Descriptor file(::open(spare_space(job_id).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (file) ::posix_fallocate(file.get(), 0, kSpareBytes);
}

}  // namespace

Recorder::Recorder(const std::string& job_id) : record_(find_job(store_, job_id)), job_(record_.job) {
  job_.worker_pid = ::getpid();
  cancelled_ = job_.cancel_requested;
  hold_spare_space(job_id);
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Recorder::change(const std::function<void(Job&)>& change) {
  const std::lock_guard guard(pending_mutex_);
  change(job_);
  changed_ = true;
}

void Recorder::add(Metric metric) {
  const std::lock_guard guard(pending_mutex_);
  pending_.push_back(std::move(metric));
}

void Recorder::write(const std::function<void(Database&, Job&)>& more) {
  const std::lock_guard writing(store_mutex_);
  Job job;
  std::vector<Metric> metrics;
  {
    const std::lock_guard guard(pending_mutex_);
    if (!changed_ && !more) return;
    job = job_;
    metrics = pending_;
    changed_ = false;
  }
  update_job(store_, job.job_id, [&](Record& stored) {
    // Another host was told that this one is gone, and the job may be its by now.
    if (stored.job.ended() || stored.job.host != job.host) std::_Exit(EXIT_FAILURE);
    job.cancel_requested = stored.job.cancel_requested;
    add_metrics(store_, job.job_id, metrics);
    if (more) more(store_, job);
    stored.job = job;
  });
  const std::lock_guard guard(pending_mutex_);
  pending_.erase(pending_.begin(), pending_.begin() + std::ssize(metrics));
}

void Recorder::flush(const std::function<void(Database&)>& more) {
  write([&](Database& store, Job&) {
    if (more) more(store);
  });
}

void Recorder::finish(JobState state, const std::optional<Job::Failure>& error) {
  if (std::this_thread::get_id() != watcher_.get_id()) {
    watcher_.request_stop();
    watcher_.join();
  }
  remove_tree(spare_space(record_.job.job_id));
  const auto end = [&](Database&, Job& job) {
    mark_ended(job, state);
    job.error = error;
  };
  try {
    write(end);
  } catch (const Error&) {
    // The end alone may fit where the last metrics do not.
    change([&](Job&) { pending_.clear(); });
    write(end);
  }
}

void Recorder::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any nap;
  std::unique_lock lock(mutex);
  Clock::time_point next_write;
  while (!nap.wait_for(lock, stop, kPollEvery, [&] { return stop.stop_requested(); })) {
    try {
      std::unique_lock reading(store_mutex_);
      const Record stored = find_job(store_, record_.job.job_id);
      reading.unlock();
      if (stored.stop_now) {
        finish(JobState::cancelled, {});
        std::_Exit(EXIT_FAILURE);
      }
      if (stored.job.cancel_requested) cancelled_ = true;
      const Clock::time_point began = Clock::now();
      if (began < next_write) continue;
      write({});
      const Clock::duration rest = kRestFactor * (Clock::now() - began);
      next_write = began + std::clamp<Clock::duration>(rest, kWriteEvery, kLongestRest);
    } catch (const std::exception& error) {
      const Job::Failure failure = failure_of(error);
      if (failure.kind == ErrorKind::unavailable) continue;  // The store is busy.
      fault_ = failure;
      faulted_ = true;
      return;
    }
  }
}

}  // namespace spikefit::jobs
