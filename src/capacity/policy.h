#pragma once

#include <cstdint>
#include <optional>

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
};

// These two need the query's `vocab_size`.
Spec spec_of(const CapacityQuery& query);
// The free memory that the query needs on a device of this size: the plan, its headroom and the reserve.
double required_mb(const CapacityQuery& query, double total_mb);

// The policy's report. Pure arithmetic. An imagined card plans for `cuda`, whatever the request's device.
// Only a report on training has remedies. Throws InvalidRequest unless `ranks` divides `batch_size`.
Capacity assess(const CapacityQuery& query, const Memory& memory);

}  // namespace spikefit
