#pragma once

#include <cstdint>
#include <initializer_list>

namespace spikefit {

// Random bits that depend on their coordinates alone, so that there is no generator state to save, and any thread or
// rank can draw any of them. `stream` keeps uses apart. The mixing function is SplitMix64's (Steele, Lea and Flood).
constexpr uint64_t random_bits(uint64_t seed, uint64_t stream, uint64_t index) {
  uint64_t bits = 0;
  for (const uint64_t coordinate : {seed, stream, index}) {
    bits += coordinate + 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
  }
  return bits;
}

// The bits as a whole number from 0 to bound - 1.
constexpr int64_t random_below(uint64_t bits, int64_t bound) {
  return static_cast<int64_t>((static_cast<__uint128_t>(bits) * static_cast<uint64_t>(bound)) >> 64);
}

// Indexed by step, for the keys of dropout.
inline constexpr uint64_t kDropoutStream = uint64_t{1} << 61;
// Streams from this one on belong to the model's tensors.
inline constexpr uint64_t kFirstTensorStream = uint64_t{1} << 62;

}  // namespace spikefit
