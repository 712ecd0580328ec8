// Keeps the fuzz targets in working order between runs of scripts/fuzz.
#include <gtest/gtest.h>

#include "base/random.h"
#include "fuzz/targets.h"

namespace spikefit::fuzz {

TEST(FuzzTargets, AcceptTheirSeedsAndSurviveAChangedByte) {
  for (const Target* target : kTargets) {
    SCOPED_TRACE(target->name);
    int refused = 0;
    for (const std::string& seed : target->seeds()) {
      EXPECT_NO_THROW(target->read(seed)) << seed;
      for (uint64_t trial = 0; trial < 100; ++trial) {
        std::string changed = seed;
        changed.replace(random_below(random_bits(0, 0, trial), std::ssize(seed)), trial % 2, 1,
                        static_cast<char>(random_bits(0, 1, trial)));
        refused += target->accepts(changed) ? 0 : 1;
      }
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace spikefit::fuzz
