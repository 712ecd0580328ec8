#pragma once

#include <array>
#include <cstdint>

namespace spikefit::cpu {

// Offsets from -1/2 to 1/2, of which any run is evenly spread. Rounding with them keeps the sum of many small
// probabilities, which plain rounding would drop. There are enough for the two sides of any tile together.
inline constexpr auto kDither = [] {
  std::array<float, 768> offsets{};
  for (uint32_t at = 0; at < offsets.size(); ++at) {
    offsets[at] = static_cast<float>(at * 0x9e3779b9U >> 8) * 0x1p-24F - 0.5F;  // Multiples of the golden ratio.
  }
  return offsets;
}();

}  // namespace spikefit::cpu
