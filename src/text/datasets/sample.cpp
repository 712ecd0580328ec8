#include <limits>
#include <string_view>

#include "text/datasets/stored_text.h"

// From sample_text.s.in: the manual's pages, one after another.
extern "C" const char spikefit_sample_text[];

namespace spikefit::text {

Dataset sample_dataset(const fs::path& home) {
  DatasetWriter writer(home, "the built-in sample", std::numeric_limits<int64_t>::max());
  writer.append(spikefit_sample_text);
  return writer.commit(Use::read, true);
}

int64_t sample_bytes() { return std::ssize(std::string_view(spikefit_sample_text)); }

}  // namespace spikefit::text
