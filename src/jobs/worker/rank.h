#pragma once

#include "base/json.h"
#include "jobs/launch/admission.h"
#include "train/loop.h"
#include "train/ranks/world.h"

namespace spikefit::jobs {

// One process of a distributed launch. Every rank makes the same calls, in the same order, and gets the same answers.
class Rank {
 public:
  // Pins this process to the card of its local rank, if the host has any, and joins the others.
  Rank();

  World& world() { return world_; }
  // The threads that every rank can have without taking another's cores.
  int threads() const { return threads_; }

  struct Verdict {
    Capacity capacity;    // Of the first rank that does not fit, else of rank 0.
    std::string refusal;  // Names that rank. Empty if all fit.
  };
  // Each rank checks its own device, for all the ranks that share it.
  Verdict check(const CapacityQuery& query);
  // The same under the lock of every device, which is kept if all fit.
  Verdict admit(const CapacityQuery& query);
  Descriptor take_device_lock() { return std::move(device_lock_); }

  // An engine on every rank, or on none: then each throws the error of the first rank that failed.
  std::unique_ptr<Engine> allocate(const Spec& spec);
  // After any failure but a JointFailure the ranks are out of step, and only World::abort() can end them.
  TrainingOutcome train(Engine& engine, const TrainingRun& run, ProgressSink& sink);

  // "Rank 3 on node02"
  std::string name() const;

 private:
  struct Sharing {
    int64_t sharers = 0;  // Of this rank's device, itself included.
    int64_t turn = 0;     // This rank's place among them.
    int64_t most = 0;     // The sharers of the busiest device.
  };

  Sharing share(const std::string& resource);
  Sharing share(Device device);
  Memory memory(Device device) const;
  bool all(bool holds);
  void lock_devices(Device device);

  Memory card_;  // Before `world_`: an MPI that knows CUDA starts the driver, which reads the pin only once.
  World world_;
  int threads_ = 1;
  Descriptor device_lock_;
};

}  // namespace spikefit::jobs
