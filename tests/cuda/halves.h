#pragma once

#include <bit>
#include <cstdint>

namespace spikefit {

// bfloat16 or IEEE half, written apart from the kernels' own conversions. Both round to nearest, ties to even.

inline float from_half(uint16_t bits, bool bf16) {
  return bf16 ? std::bit_cast<float>(uint32_t{bits} << 16) : static_cast<float>(std::bit_cast<_Float16>(bits));
}

inline uint16_t to_half(float value, bool bf16) {
  if (!bf16) return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  const auto bits = std::bit_cast<uint32_t>(value);
  return value != value ? 0x7fff : static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

}  // namespace spikefit
