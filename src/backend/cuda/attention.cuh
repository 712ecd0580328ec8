#pragma once

// Attention stores no scores. The forward pass keeps each softmax's log-sum, and the backward pass computes the
// weights again: once by query, for the gradient of q, and once by key, for those of k and v. So each sum has one
// owner. Scores are in units of log 2.

#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"

namespace spikefit::cuda {

enum class Role { query, key, value };

struct AttentionViews {
  View qkv;
  View read;          // Backward, its gradient.
  View qkv_gradient;  // Backward only.
  float* log_sums;    // (rows, heads); may be null forward.
  float* means;       // Backward, (rows, heads): the sum over keys of weight * the weight's gradient.
  int64_t heads;
  int64_t head_size;
  int64_t seq_len;
  int64_t time_steps;

  __device__ int64_t column(Role role, int64_t head) const {
    return (static_cast<int>(role) * heads + head) * head_size;
  }
};

// One head's scores.
struct Scoring {
  float scale;  // Of the true score, for gradients.
  float per_match;
  float per_lag;
  int reach;  // Keys from this lag on have no weight to speak of.

  __device__ Scoring(const AttentionViews& views, int64_t head) : scale(score_scale(views.head_size)) {
    constexpr float kLog2E = 1.4426950408889634F;
    const float slope = head_slope(head, views.heads);
    per_match = kLog2E * scale;
    per_lag = kLog2E * slope;
    reach = static_cast<int>(negligible_lag(views.head_size, scale, slope));
  }

  // A query's best score is at least 0, its score with itself, so a running maximum can start there.
  __device__ float operator()(float matches, int lag) const {
    return lag < 0 ? -HUGE_VALF : fmaf(per_match, matches, -per_lag * static_cast<float>(lag));
  }
};

// On tensor cores. These return false, and queue nothing, unless the heads are 8 to 128 channels, by eights.
bool queue_tiled_attention(const Context& context, const AttentionViews& views);
bool queue_tiled_attention_backward(const Context& context, const AttentionViews& views);

}  // namespace spikefit::cuda
