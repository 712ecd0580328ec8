#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "jobs/store/metrics.h"
#include "jobs/store/record.h"

namespace spikefit::jobs {

// A worker's link to the store. Progress is written in batches by a thread of its own, so that no step waits for a
// disk, and the same thread looks for a cancel. A forced one ends the process.
// While another process keeps the store locked, the progress waits in memory and the training goes on.
class JobWriter {
 public:
  using Task = std::function<void(Database&)>;

  explicit JobWriter(const std::string& job_id);

  // As it was when the worker began.
  const Record& record() const { return record_; }

  void change(const std::function<void(Job&)>& change);
  void add(Metric metric);
  // Runs the task with the next write, before that write's metrics.
  void add(Task task);
  // Writes what is pending, unless the store is locked or cannot be written.
  void try_flush();
  // Writes what is pending and runs the task, in one transaction. It waits for as long as the store is locked.
  void flush(const Task& task);
  // The last write, which waits like flush().
  void finish(JobState state, const std::optional<Job::Failure>& error);

  bool cancelled() const { return cancelled_; }
  // Set once progress could not be written, after which the job should stop.
  bool faulted() const { return faulted_; }
  const Job::Failure& fault() const { return fault_; }

 private:
  void watch(const std::stop_token& stop);
  void write(const std::function<void(Database&, Job&)>& more);

  std::mutex store_mutex_;
  std::unique_ptr<Database> store_;
  std::atomic<bool> store_locked_ = false;
  Record record_;

  std::mutex pending_mutex_;
  Job job_;
  std::vector<Metric> pending_;
  std::vector<Task> tasks_;
  bool changed_ = true;

  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> faulted_ = false;
  Job::Failure fault_;
  std::jthread watcher_;
};

}  // namespace spikefit::jobs
