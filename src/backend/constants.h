#pragma once

// The models' constants and scalar rules, for every back end. docs/models.md explains them.

#include <cmath>
#include <cstdint>

#include "spikefit/request.h"

#ifdef __CUDACC__
#define SPIKEFIT_HOST_DEVICE __host__ __device__
#else
#define SPIKEFIT_HOST_DEVICE
#endif

namespace spikefit {

inline constexpr float kNormEpsilon = 1e-5F;
inline constexpr float kFirstBeta = 0.9F;
inline constexpr float kSecondBeta = 0.99F;
inline constexpr float kAdamEpsilon = 1e-8F;
inline constexpr float kMuonBeta = 0.95F;
inline constexpr float kLeastMuonNorm = 1e-7F;
// An i8 margin counts in these parts of the threshold.
inline constexpr float kMarginSteps = 32;
inline constexpr float kLargestByte = 127;
// A key whose score is this far below its query's best has a weight under 1e-9, and may be left out. A query's best
// is at least its score with itself, which is not negative. So every key from negligible_lag() on is such a key.
inline constexpr float kNegligibleScore = 21;

// What a kind of neuron puts out.
enum class Coding {
  spikes,  // 0 or 1 at each time step.
  counts,  // How many of the time steps it fired in, as one whole number.
  values,  // One real number. It does not spike.
};

// The request's fields that a neuron may read.
struct NeuronSettings {
  float leak = 0.5F;
  float time_steps = 1;
};

SPIKEFIT_HOST_DEVICE inline float score_scale(int64_t head_size) { return 4 / sqrtf(static_cast<float>(head_size)); }

SPIKEFIT_HOST_DEVICE inline float head_slope(int64_t head, int64_t heads) {
  return exp2f(-6 * static_cast<float>(head) / static_cast<float>(heads));
}

// `largest_product` is the most that q·k can be for this query, whatever the key.
SPIKEFIT_HOST_DEVICE inline int64_t negligible_lag(float largest_product, float scale, float slope) {
  return static_cast<int64_t>(fminf((scale * largest_product + kNegligibleScore) / slope, 1e9F)) + 2;
}

SPIKEFIT_HOST_DEVICE constexpr float trace_keep(int64_t channel) {
  return channel % 8 <= 3 ? 0 : 1 - 1 / static_cast<float>(1 << (channel % 8 - 3));
}

// Lives in the arena, so that a replayed step needs no new arguments.
struct StepControl {
  // From the host.
  float learning_rate = 0;
  float first_correction = 1;   // 1 / (1 - beta1^step)
  float second_correction = 1;  // 1 / sqrt(1 - beta2^step)
  // From op::GradientNorm.
  float loss = 0;
  float gradient_norm = 0;
  float clip_factor = 1;
  int32_t applied = 0;
};

// A `clip` of 0 means none.
SPIKEFIT_HOST_DEVICE inline void judge_step(StepControl& control, float loss, float norm, float clip) {
  control.loss = loss;
  control.gradient_norm = norm;
  control.clip_factor = clip > 0 ? fminf(1, clip / (norm + 1e-6F)) : 1;
  control.applied = fabsf(loss) < HUGE_VALF && norm < HUGE_VALF ? 1 : 0;
}

}  // namespace spikefit
