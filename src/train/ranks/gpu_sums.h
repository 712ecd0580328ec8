#pragma once

#include <memory>

#include "train/ranks/mpi/table.h"
#include "train/ranks/reducer.h"

namespace spikefit {

// GradientReducer's start_sum() and finish_sums(), for a gradient on the calling thread's CUDA device.
// The driver and NCCL are opened at run time. A call that they refuse fails as `cuda_unavailable` or `out_of_memory`.
class GpuSums {
 public:
  virtual ~GpuSums() = default;
  virtual void start(float* data, int64_t count, void* stream) = 0;
  virtual void finish() = 0;
};

// On a stream of its own, beside the rest of the backward pass. Every rank calls this together.
// If any lacks NCCL, it fails as `unavailable` on all.
std::unique_ptr<GpuSums> sums_by_nccl(GradientReducer& ranks);

std::unique_ptr<GpuSums> sums_through_host(const SpikefitMpiTable& mpi);

}  // namespace spikefit
