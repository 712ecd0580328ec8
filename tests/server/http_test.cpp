#include "server/http.h"

#include <gtest/gtest.h>

namespace spikefit::server {
namespace {

TEST(Preference, AWeightBeatsTheOrderAndTheOrderBreaksATie) {
  EXPECT_GT(preference("en;q=0.5, ja-JP;q=0.9", "ja"), preference("en;q=0.5, ja-JP;q=0.9", "en"));
  EXPECT_GT(preference("en, ja", "en"), preference("en, ja", "ja"));
  EXPECT_EQ(preference("br, gzip;q=0", "gzip"), 0);
  EXPECT_EQ(preference("javanese", "ja"), 0);
}

}  // namespace
}  // namespace spikefit::server
