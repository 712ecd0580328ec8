#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "jobs/store/metrics.h"
#include "jobs/store/record.h"

namespace spikefit::jobs {

// A worker's link to the store. Progress is written in batches by a thread of its own, so that no step waits for a
// disk, and the same thread looks for a cancel. A forced one ends the process.
class Recorder {
 public:
  explicit Recorder(const std::string& job_id);

  // As it was when the worker began.
  const Record& record() const { return record_; }

  void change(const std::function<void(Job&)>& change);
  void add(Metric metric);
  // Writes what is pending, then runs `more`, in one transaction.
  void flush(const std::function<void(Database&)>& more = {});
  // The last write.
  void finish(JobState state, const std::optional<Job::Failure>& error);

  bool cancelled() const { return cancelled_; }
  // Set once progress could not be written, after which the job should stop.
  bool faulted() const { return faulted_; }
  const Job::Failure& fault() const { return fault_; }

 private:
  void watch(const std::stop_token& stop);
  void write(const std::function<void(Database&, Job&)>& more);

  std::mutex store_mutex_;
  Database store_;
  Record record_;

  std::mutex pending_mutex_;
  Job job_;
  std::vector<Metric> pending_;
  bool changed_ = true;

  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> faulted_ = false;
  Job::Failure fault_;
  std::jthread watcher_;
};

}  // namespace spikefit::jobs
