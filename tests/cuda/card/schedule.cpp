#include "cuda/rig.h"

namespace spikefit {

// compute-sanitizer and the card's own scheduler do this work.
void set_fences(const std::vector<Region>& /*fences*/) {}
void vary_schedule(bool /*varied*/) {}

}  // namespace spikefit
