#pragma once

// How a batch is cut up. It runs one slice after another, in whole windows. A slice's blocks run either on all threads
// together, or on tracks: each thread takes some windows through them alone, in memory of its own. Tracks pass almost
// nothing between cores, but each needs its own gradient of the blocks, so they are for small models.

#include <optional>

#include "backend/layout/layout.h"
#include "model/spec.h"

namespace spikefit {

// The most that the tracks' own gradients take in all.
inline constexpr int64_t kTrackGradientBytes = int64_t{128} << 20;

// What they would take with a track for each thread.
int64_t track_gradient_bytes(const Spec& spec);

struct Slices {
  // `layout` is that of one track, or of all threads where `tracks` is 1.
  Slices(const Spec& spec, const Layout& layout, int64_t tracks);

  int64_t batch;         // This process's windows.
  int64_t track_tokens;  // The most that a track could be given. It never falls as a size grows, as `windows` may.
  int64_t windows;       // Of every slice but the last, which may have fewer.
};

// The tracks that this runs on; 1 for none.
int64_t tracks_of(const Spec& spec);

struct TrackedSpec {
  Spec spec;
  int64_t tracks;
};

// What needs as much memory as any request that runs on tracks and has no size above this one's. Absent if none does.
std::optional<TrackedSpec> largest_on_tracks(Spec spec);

}  // namespace spikefit
