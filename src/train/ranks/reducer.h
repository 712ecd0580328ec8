#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "spikefit/error.h"

namespace spikefit {

// A failure that leaves no rank waiting for another, so that all can end in good order.
class JointFailure : public Error {
 public:
  using Error::Error;
  explicit JointFailure(const Error& error) : Error(error) {}
};

// Joins the processes of a data-parallel run. Every rank makes the same calls in the same order.
class GradientReducer {
 public:
  virtual ~GradientReducer() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;

  // Starts to sum a run of the gradient over all ranks, in place. The arguments are GradientReady's.
  virtual void start_sum(float* data, int64_t count, void* stream) = 0;
  // Work that follows this call sees every sum that was started.
  virtual void finish_sums() = 0;

  // These take host memory, and block.
  virtual void sum(std::span<double> values) = 0;
  // Rank 0's bytes replace those of the others.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
  // Rank 0 has `ranks` pieces in `tokens`, and each other rank has room for one. Each ends with its own at the front.
  virtual void scatter(std::span<int32_t> tokens, int64_t piece) = 0;
};

}  // namespace spikefit
