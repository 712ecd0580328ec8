#pragma once

// Which neurons dropout silences. A draw depends on the seed, step, layer, window, position and channel alone, so
// slices, threads, ranks and resuming do not change it. dropout_mask() in reference/model.py is the same function.

#include "backend/constants.h"

namespace spikefit {

// Lives in the arena, so that a replayed step needs no new arguments.
struct DropoutStep {
  uint32_t key = 0;           // From the seed and the step.
  uint32_t first_window = 0;  // The place of this rank's first window in the whole batch.
};

// The multipliers of Chris Wellons's 32-bit hash "lowbias32".
inline constexpr uint32_t kFirstMixer = 0x7feb352d, kSecondMixer = 0x846ca68b;

SPIKEFIT_HOST_DEVICE constexpr uint32_t mix_bits(uint32_t bits) {
  bits = (bits ^ bits >> 16) * kFirstMixer;
  bits = (bits ^ bits >> 15) * kSecondMixer;
  return bits ^ bits >> 16;
}

// A token's channel is silenced where mix_bits(this + channel) is below drop_threshold().
SPIKEFIT_HOST_DEVICE constexpr uint32_t token_key(DropoutStep step, int64_t layer, int64_t window, int64_t position) {
  const uint32_t of_layer = mix_bits(step.key + static_cast<uint32_t>(layer));
  const uint32_t of_window = mix_bits(of_layer + step.first_window + static_cast<uint32_t>(window));
  return mix_bits(of_window + static_cast<uint32_t>(position));
}

constexpr uint32_t drop_threshold(double rate) { return static_cast<uint32_t>(rate * 0x1p32); }

}  // namespace spikefit
