#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace spikefit {

// Token ids that someone else owns, as unsigned little-endian numbers of 1, 2 or 4 bytes.
struct TokenView {
  const void* data = nullptr;
  int64_t count = 0;
  int width = 1;

  TokenView slice(int64_t first, int64_t length) const {
    return {static_cast<const std::byte*>(data) + first * width, length, width};
  }

  // Fills `out` with the ids from `first` on.
  void copy(int64_t first, std::span<int32_t> out) const {
    if (width == 1) {
      std::copy_n(static_cast<const uint8_t*>(data) + first, out.size(), out.data());
    } else if (width == 2) {
      std::copy_n(static_cast<const uint16_t*>(data) + first, out.size(), out.data());
    } else {
      std::copy_n(static_cast<const int32_t*>(data) + first, out.size(), out.data());
    }
  }
};

}  // namespace spikefit
