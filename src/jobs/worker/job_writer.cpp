#include "jobs/worker/job_writer.h"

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
constexpr auto kLockPatience = 1s;
// A worker rests this many times as long as its last write took, so that many can share a store on a slow disk.
constexpr int kRestFactor = 20;
constexpr off_t kSpareBytes = 256 << 10;

void hold_spare_space(const std::string& job_id) {
  const Descriptor file(::open(spare_space(job_id).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (file) ::posix_fallocate(file.get(), 0, kSpareBytes);
}

// A stopped process may hold the store's lock for any length of time, and this job must not fail for it.
template <typename Call>
auto once_unlocked(const Call& call) {
  while (true) {
    try {
      return call();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unavailable) throw;
    }
    std::this_thread::sleep_for(kPollEvery);
  }
}

}  // namespace

JobWriter::JobWriter(const std::string& job_id)
    : store_(
          once_unlocked([] { return std::make_unique<Database>(Database::IfMissing::pretend_empty, kLockPatience); })),
      record_(once_unlocked([&] { return find_job(*store_, job_id); })),
      job_(record_.job) {
  job_.worker_pid = ::getpid();
  cancelled_ = job_.cancel_requested;
  hold_spare_space(job_id);
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void JobWriter::change(const std::function<void(Job&)>& change) {
  const std::lock_guard guard(pending_mutex_);
  change(job_);
  changed_ = true;
}

void JobWriter::add(Metric metric) {
  const std::lock_guard guard(pending_mutex_);
  pending_.push_back(std::move(metric));
}

void JobWriter::add(Task task) {
  const std::lock_guard guard(pending_mutex_);
  tasks_.push_back(std::move(task));
  changed_ = true;
}

void JobWriter::write(const std::function<void(Database&, Job&)>& more) {
  const std::lock_guard writing(store_mutex_);
  Job job;
  std::vector<Metric> metrics;
  std::vector<Task> tasks;
  {
    const std::lock_guard guard(pending_mutex_);
    if (!changed_ && !more) return;
    job = job_;
    metrics = pending_;
    tasks = tasks_;
    changed_ = false;
  }
  try {
    update_job(*store_, job.job_id, [&](Record& stored) {
      // A user on another host has given this worker up for dead, and may have resumed the job there.
      if (stored.job.ended() || stored.job.host != job.host) std::_Exit(EXIT_FAILURE);
      job.cancel_requested = stored.job.cancel_requested;
      for (const Task& task : tasks) task(*store_);
      add_metrics(*store_, job.job_id, metrics);
      if (more) more(*store_, job);
      stored.job = job;
    });
  } catch (const Error&) {
    const std::lock_guard guard(pending_mutex_);
    changed_ = true;
    throw;
  }
  store_locked_ = false;
  const std::lock_guard guard(pending_mutex_);
  pending_.erase(pending_.begin(), pending_.begin() + std::ssize(metrics));
  tasks_.erase(tasks_.begin(), tasks_.begin() + std::ssize(tasks));
}

void JobWriter::try_flush() {
  try {
    if (!store_locked_) write({});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the writing thread tries again, and reports what it meets.
  }
}

void JobWriter::flush(const Task& task) {
  once_unlocked([&] { write([&](Database& store, Job&) { task(store); }); });
}

void JobWriter::finish(JobState state, const std::optional<Job::Failure>& error) {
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
    once_unlocked([&] { write(end); });
  } catch (const Error&) {
    // The end alone may fit where the last metrics do not.
    change([&](Job&) { pending_.clear(); });
    once_unlocked([&] { write(end); });
  }
}

void JobWriter::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any nap;
  std::unique_lock lock(mutex);
  Clock::time_point next_write;
  while (!nap.wait_for(lock, stop, kPollEvery, [&] { return stop.stop_requested(); })) {
    try {
      std::unique_lock reading(store_mutex_);
      const Record stored = find_job(*store_, record_.job.job_id);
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
      store_locked_ = failure.kind == ErrorKind::unavailable;
      if (store_locked_) continue;
      fault_ = failure;
      faulted_ = true;
      return;
    }
  }
}

}  // namespace spikefit::jobs
