#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "spikefit/spikefit.h"

// Requests that wait for their turn on this host, singly or as a sweep. docs/queue.md explains each field.
namespace spikefit {

struct QueueEntry {
  std::string entry_id;
  std::optional<int64_t> position;  // From 1, among the home's entries that wait.
  Request request;                  // With its defaults filled in.
  std::optional<Message> waiting_for;
  std::optional<std::string> job_id;      // Set once it has started. It then has no position, and waits for nothing.
  std::optional<int64_t> expected_start;  // Seconds since 1970. Empty with nothing to judge by.
  std::optional<std::string> sweep;
  int64_t parallel = 1;
  int64_t added_at = 0;
};

struct Queue {
  // Another home's queue, or a launch that waits, in the line for a device.
  struct Waiter {
    std::string device;  // "cpu", or a card's UUID.
    std::string account;
    int64_t since = 0;
  };

  std::vector<QueueEntry> entries;  // Those whose job is live and those that wait, in the order of their arrival.
  std::vector<Waiter> others;
};

struct QueueOptions {
  TrainOptions train;  // Its `gate` is not used.
  // The entry may start while fewer than this many of the home's queued jobs are live on its device.
  int64_t parallel = 1;
};

// Validates the request, reads its text, and returns at once. Throws InvalidRequest, or DoesNotFit if no device could
// hold it even when empty.
QueueEntry enqueue(const Request& request, const QueueOptions& options = {});
Queue list_queue();
// An entry can be found for as long as it waits or its job exists.
QueueEntry find_entry(const std::string& entry_id);
// An entry that has started fails as `conflict`.
void remove_entry(const std::string& entry_id);

// One run for each combination of some fields' values.
struct Sweep {
  struct Variation {
    std::string field;
    std::vector<std::string> values;  // Spelled as on the command line.
  };

  std::string name;
  Request request;  // What the runs have in common.
  std::vector<Variation> vary;
};

struct AddedSweep {
  std::string name;
  int64_t combinations = 0;
  std::vector<std::string> entry_ids;  // Of the combinations that were missing, and are now queued.
};

struct SweepReport {
  struct Spread {
    double mean = 0;
    std::optional<double> deviation;  // The sample standard deviation, which needs two runs.
  };
  // The runs that differ in nothing but their seed. The figures are of those that completed.
  struct Row {
    std::vector<std::pair<std::string, std::string>> settings;  // The fields that tell the rows apart.
    Request request;                                            // That of its first run.
    int64_t runs = 0;                                           // Those that completed.
    int64_t waiting = 0;
    int64_t live = 0;
    int64_t stopped = 0;  // Failed, cancelled or interrupted.
    std::optional<Spread> train_loss;
    std::optional<Spread> validation_loss;
    std::optional<Spread> bits_per_byte;
    std::optional<Spread> firing_rate;
    std::optional<Spread> tokens_per_second;
    bool best = false;
    std::vector<std::string> job_ids;
  };

  std::string name;
  std::vector<Row> rows;
  std::optional<std::string> best_by;  // The figure that chose the best row. Empty if the rows cannot be compared.
};

struct SweepSummary {
  std::string name;
  int64_t entries = 0;
  int64_t waiting = 0;
};

// Checks every combination, then queues those that the sweep of this name lacks. If it throws, none was queued.
AddedSweep add_sweep(const Sweep& sweep, const QueueOptions& options = {});
// A script for `sbatch` that runs the sweep as a job array. Nothing is queued.
std::string slurm_array(const Sweep& sweep, const TrainOptions& options = {});
SweepReport find_sweep(const std::string& name);
std::string to_csv(const SweepReport& report);
// Newest first.
std::vector<SweepSummary> list_sweeps();
// Removes the sweep's entries that still wait, and returns how many there were. Its jobs stay.
int64_t remove_sweep(const std::string& name);

// A job must match all that is set.
struct JobFilter {
  std::optional<std::string> name;
  std::optional<JobState> state;
  std::optional<std::string> sweep;
};

// Newest first.
std::vector<Job> list_jobs(const JobFilter& filter = {});

}  // namespace spikefit
