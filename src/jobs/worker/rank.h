#pragma once

#include "jobs/launch/admission.h"
#include "train/loop.h"
#include "train/ranks/world.h"

namespace spikefit::jobs {

// One process of a distributed launch. Every rank makes the same calls, in the same order, and gets the same answers.
class Rank final : public Peers {
 public:
  // Joins the other ranks.
  Rank();

  World& world() { return world_; }

  int rank() const override { return world_.rank(); }
  int ranks() const override { return world_.ranks(); }
  int host() const override { return world_.host(); }
  int threads() const override { return threads_; }
  std::vector<std::string> gather(const std::string& own) override { return world_.gather(own); }
  void summon(const char* call, const CapacityQuery& query) override;
  // On `cuda`, each of several ranks has the visible card with the number of its local rank.
  Memory memory(const CapacityQuery& query) override;

  struct Summons {
    std::string call;
    CapacityQuery query;
  };
  // The other ranks wait here for rank 0's next summon().
  Summons await_summons();

  // After admission, this makes an engine on every rank, and on `cuda` starts NCCL. If any rank cannot make its engine,
  // each throws the error of the first that failed.
  //
  // Those errors are JointFailures. After any other failure of these two calls the ranks are out of step, and only
  // World::abort() can end them.
  std::unique_ptr<Engine> allocate(Spec spec);
  TrainingOutcome train(Engine& engine, const TrainingRun& run, ProgressSink& sink);

  // Says that this rank met the error.
  Message blame(const std::exception& error) const;

 private:
  // This is declared before `world_`, because an MPI that knows CUDA starts the driver, and a pin must precede that.
  Memory device_;  // As it was last read.
  World world_;
  int threads_ = 1;
};

}  // namespace spikefit::jobs
