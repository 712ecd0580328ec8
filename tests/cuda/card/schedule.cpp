#include "cuda/rig.h"

namespace spikefit {

// A real card has no fences, and its own scheduler varies the order of threads.
void set_fences(const std::vector<Region>& /*fences*/) {}
void vary_schedule(bool /*varied*/) {}

}  // namespace spikefit
