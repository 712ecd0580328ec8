#pragma once

#include "model/spec.h"

namespace spikefit {

// What a run writes, in MiB. docs/checkpoints.md explains the count.
struct DiskNeed {
  double model_mb = 0;  // One model folder.
  double most_mb = 0;   // The most that its checkpoints and models take at any one time.
};

// `size` is the footprint of a plan that trains the request.
DiskNeed disk_need(const Request& request, int64_t vocab_size, const Footprint& size);

}  // namespace spikefit
