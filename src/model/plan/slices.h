#pragma once

// How a batch is cut up. It runs one slice after another, and a slice is some whole windows.
//
// A slice's blocks run either on all threads together, or on tracks. A track is one thread that takes its share of the
// slice's windows through the blocks alone, in memory of its own. Tracks pass almost nothing between cores, but each
// needs its own copy of the blocks' gradient, so only small models use them.

#include "backend/layout/layout.h"
#include "model/blocks/block.h"
#include "model/spec.h"

namespace spikefit {

// The tracks that this runs on; 1 for none.
int64_t tracks_of(const Spec& spec);

// What a plan needs to know of the spec's device, if this many threads share each kernel.
std::unique_ptr<Layout> layout_of(const Spec& spec, int threads);

struct Slices {
  // `layout` is that of one track, or of all threads where `tracks` is 1.
  Slices(const Spec& spec, const BlockDefinition& block, const Layout& layout, int64_t tracks);

  int64_t batch;  // This process's windows.
  // The tokens that a track's buffers have room for. It never falls as a size grows, although `windows` may.
  int64_t track_tokens;
  int64_t windows;  // Of every slice but the last, which may have fewer.
};

}  // namespace spikefit
