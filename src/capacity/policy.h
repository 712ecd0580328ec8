#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "capacity/devices.h"
#include "model/spec.h"
#include "spikefit/capacity.h"

namespace spikefit {

struct CapacityQuery {
  // Valid, with `device` set. Leave out a `micro_batch_size` that the user left out: it then follows `batch_size`.
  Request request;
  std::optional<int64_t> vocab_size;  // Not known until the tokenizer is fetched.
  int threads = 1;                    // On `cpu`.
  int64_t ranks = 1;                  // The report is for one of this many processes.
  int64_t sharers = 1;                // How many of them, this one included, use this device.
  Purpose purpose = Purpose::training;
  std::optional<std::string> card;  // The UUID of a card that was chosen already. It overrides the request's `gpu`.
  int64_t steps_done = 0;           // By a job that is being resumed.
  std::optional<int64_t> steps;     // Where a launch has worked them out from `epochs`.
};

// These two need the query's `vocab_size`.
Spec spec_of(const CapacityQuery& query);
// The free memory that the query needs on a device of this size: the plan, its headroom and the reserve.
double required_mb(const CapacityQuery& query, double total_mb);

// The policy's report. Pure arithmetic. An imagined card plans for `cuda`, whatever the request's device.
// Only a report on training has remedies. Throws InvalidRequest for a request that `ranks` cannot share.
Capacity assess(const CapacityQuery& query, const Memory& memory);

}  // namespace spikefit
