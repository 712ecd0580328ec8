#pragma once

// How a batch is cut up. It runs one slice after another, in whole windows. A slice's blocks run either on all threads
// together, or in lanes: each thread takes some windows through them alone, in memory of its own. Lanes pass almost
// nothing between cores, but each needs its own gradient of the blocks, so they are for narrow models.

#include <optional>

#include "backend/layout/layout.h"
#include "model/spec.h"

namespace spikefit {

struct Slices {
  // `layout` is that of one lane, or of all threads where `lanes` is 1.
  Slices(const Spec& spec, const Layout& layout, int64_t lanes);

  int64_t batch;        // This process's windows.
  int64_t lane_tokens;  // The most that a lane could be given. It never falls as a size grows, as `windows` may.
  int64_t windows;      // Of every slice but the last, which may have fewer.
};

// The lanes that this runs in; 1 for none.
int64_t lanes_of(const Spec& spec);

struct LanedSpec {
  Spec spec;
  int64_t lanes;
};

// What needs as much memory as any request that runs in lanes and has no size above this one's. Absent if none does.
std::optional<LanedSpec> largest_in_lanes(Spec spec);

}  // namespace spikefit
