#include "cuda/rig.h"
#include "stand_in.h"

namespace spikefit {

void set_fences(const std::vector<Region>& fences) { harness::stand_in().fences = fences; }

bool on_real_card() { return false; }
void vary_schedule(bool varied) {
  harness::stand_in().backwards = varied;
  harness::stand_in().max_blocks = varied ? 3 : INT32_MAX;
}

}  // namespace spikefit
