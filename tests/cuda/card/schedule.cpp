#include "cuda/rig.h"

namespace spikefit {

// A real card has no fences, and its own scheduler varies the order of threads.
void set_fences(const std::vector<Region>& /*fences*/) {}
bool on_real_card() { return true; }
void vary_schedule(bool /*varied*/) {}

}  // namespace spikefit
