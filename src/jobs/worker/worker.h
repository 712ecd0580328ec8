#pragma once

#include <atomic>
#include <string>

#include "base/files.h"
#include "jobs/launch/admission.h"
#include "train/loop.h"

namespace spikefit::jobs {

// The two steps of a job that a distributed one takes on every rank.
class Trainer {
 public:
  virtual ~Trainer() = default;
  virtual std::unique_ptr<Engine> allocate(const Spec& spec) { return jobs::allocate(spec); }
  virtual TrainingOutcome train(Engine& engine, const TrainingRun& run, ProgressSink& sink) {
    return run_training(engine, run, sink);
  }
};

// Runs an enlisted job in this process, from its last checkpoint, and records how it ended. The caller holds the
// job's lock throughout. Setting `stop` saves a checkpoint and ends the job as `cancelled`.
// It throws only if the store cannot be used.
void run_worker(const std::string& job_id, Descriptor device_lock, const std::atomic<bool>& stop, Trainer& trainer);

}  // namespace spikefit::jobs
