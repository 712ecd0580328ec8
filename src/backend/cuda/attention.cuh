#pragma once

// Attention stores no scores. The forward pass keeps its result, the read, and each softmax's log-sum. The backward
// pass computes the weights again: once by query, for the gradient of q, and once by key, for those of k and v. So one
// warp owns each sum. Scores are in units of log 2.

#include "backend/cuda/launch.cuh"
#include "backend/cuda/spikes.cuh"

namespace spikefit::cuda {

enum class Role { query, key, value };

// One head's scores.
struct Scoring {
  float to_gradient;  // From a sum of score gradients times stored keys or queries, to the gradient of the other.
  float per_match;    // For each 1 of the product of a stored query and a stored key.
  float per_lag;
  int reach;  // Keys from this lag on have a negligible weight.
};

struct AttentionViews {
  View qkv;
  View read;
  View read_gradient;  // These two and `means` are for the backward pass.
  View qkv_gradient;
  Floats log_sums;  // (rows, heads); may be absent going forward.
  Floats means;     // (rows, heads): the sum over keys of weight * the weight's gradient, which is read · its gradient.
  int heads;
  int head_size;
  int seq_len;
  int time_steps;
  float unit;

  __device__ int column(Role role, int head) const { return (static_cast<int>(role) * heads + head) * head_size; }

  SPIKEFIT_HOST_DEVICE Scoring scoring(int head) const {
    const float scale = score_scale(head_size);
    const float slope = head_slope(head, heads);
    // A spike or a count is worth at most 1. Real values have no bound, so no key is too far for them.
    const int64_t lag =
        coding_in(qkv) == Coding::values ? seq_len : negligible_lag(static_cast<float>(head_size), scale, slope);
    return {scale * unit, kLog2E * scale * unit * unit, kLog2E * slope,
            lag < seq_len ? static_cast<int>(lag) : seq_len};
  }

  // Of one product over all the pairs of a query and a key within its reach.
  int64_t product_flops() const {
    int64_t pairs = 0;
    for (int head = 0; head < heads; ++head) {
      const int64_t reach = scoring(head).reach;
      pairs += reach * seq_len - reach * (reach - 1) / 2;
    }
    return 2 * pairs * head_size * (read.rows / seq_len);
  }

  Cost forward_cost() const { return {bytes_of(qkv, read, log_sums), 2 * product_flops()}; }
  Cost query_cost() const {
    return {bytes_of(qkv, read, read_gradient, log_sums, means) + qkv_gradient.bytes() / 3, 3 * product_flops()};
  }
  Cost key_cost() const {
    return {bytes_of(qkv, read_gradient, log_sums, means) + qkv_gradient.bytes() / 3 * 2, 4 * product_flops()};
  }
};

// On tensor cores, for 16-bit operands and aligned heads of 8 to 128 channels, in multiples of 8.
void queue_tiled_read(const Context& context, const AttentionViews& views);
void queue_tiled_query_gradient(const Context& context, const AttentionViews& views);
void queue_tiled_key_gradient(const Context& context, const AttentionViews& views);

}  // namespace spikefit::cuda
