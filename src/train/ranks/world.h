#pragma once

#include <memory>
#include <string>
#include <vector>

#include "train/ranks/gpu_sums.h"
#include "train/ranks/mpi/table.h"
#include "train/ranks/reducer.h"

namespace spikefit {

// How many processes mpirun or srun started this one among, by their variables. 1 without a launcher.
int launched_ranks();
// This process's number among those of its host, by the same variables. 0 without a launcher.
int launched_local_rank();

// This process's place among the ranks of an MPI launch. A process makes one at most, and uses it on one thread.
class World final : public GradientReducer {
 public:
  // Fails as `unavailable` without the module, or where the launcher belongs to another MPI.
  World();
  World(const World&) = delete;
  // Waits for every rank to get here. A rank that leaves the others waiting elsewhere must abort() instead.
  ~World() override;

  int rank() const override { return place_.rank; }
  int ranks() const override { return place_.ranks; }
  // The same number on the ranks of one host.
  int host() const { return place_.host; }

  // Every rank's text, in rank order.
  std::vector<std::string> gather(const std::string& own);
  // Rank 0's text.
  std::string announce(std::string text);
  // Ends every rank.
  [[noreturn]] void abort(int exit_code);

  // From now on the gradient is on this thread's CUDA device. NCCL sums it, unless any two ranks share a card,
  // which NCCL refuses: then it goes through the host.
  void use_gpus(bool any_card_is_shared);

  void start_sum(float* data, int64_t count, void* stream) override;
  void finish_sums() override;
  void sum(std::span<double> values) override;
  void broadcast(std::span<std::byte> bytes) override;
  void scatter(std::span<int32_t> tokens, int64_t piece) override;

 private:
  const SpikefitMpiTable& mpi_;
  SpikefitMpiPlace place_;
  std::unique_ptr<GpuSums> gpu_sums_;
};

}  // namespace spikefit
