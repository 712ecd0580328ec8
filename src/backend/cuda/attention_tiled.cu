#include "backend/cuda/tile.cuh"

namespace spikefit::cuda {
namespace {

template <Format Half, int Width>
struct TileMemory {
  Tile<Half, Width> scored;    // Keys, or by key, queries.
  Tile<Half, Width> weighted;  // Values, or by key, the read's gradient.
  float log_sums[kTile];
  float means[kTile];
};

// The other positions that a warp takes at once. Wide heads leave fewer registers for them.
template <int Width>
constexpr int kStep = Width > 64 ? 16 : 32;

// Brings the keys and values that the block's queries reach, and calls step(the tile's first key, offset in it).
template <Format Half, int Width, typename Step>
__device__ void sweep_keys(const HeadTile<Half, Width>& at, TileMemory<Half, Width>& memory, const Step& step) {
  const int earliest = std::max(0, at.first - at.reach());
  auto keys = at.spikes(Role::key, earliest);
  auto values = at.spikes(Role::value, earliest);
  for (int from = earliest; from <= at.first; from += kTile) {
    sync_block();
    memory.scored.fill(keys);
    memory.weighted.fill(values);
    sync_block();
    if (from < at.first) {
      keys = at.spikes(Role::key, from + kTile);
      values = at.spikes(Role::value, from + kTile);
    }
#pragma unroll 1
    for (int offset = 0; offset < kTile && from + offset < at.first_of_warp() + 16; offset += kStep<Width>) {
      step(from, offset);
    }
  }
}

template <Format Half, int Width>
struct AttendByTile {
  using Team = OneBlock<kTileThreads, TileMemory<Half, Width>>;
  AttentionViews views;

  __device__ void operator()(int64_t item, TileMemory<Half, Width>& memory) const {
    const HeadTile<Half, Width> at(views, item);
    memory.scored.fill(at.spikes(Role::query, at.first));
    sync_block();
    const OwnRows<Width> queries = memory.scored.own_rows();

    Sums<Width> read;
    float best[2] = {};
    float total[2] = {};
    sweep_keys(at, memory, [&](int from, int offset) {
      auto weights = memory.scored.template products<kStep<Width>>(queries, offset);
      float top[2] = {best[0], best[1]};
      weights.each([&](int half, int key, float& value) {
        value = at.score(value, at.own(half) - from - offset - key);
        top[half] = fmaxf(top[half], value);
      });
      float kept[2];
      for (int half = 0; half < 2; ++half) {
        top[half] = warp_max(top[half], 4);
        kept[half] = power_of_two(best[half] - top[half]);
        best[half] = top[half];
        total[half] *= kept[half];
      }
      weights.each([&](int half, int, float& value) { total[half] += value = power_of_two(value - best[half]); });
      read.each([&](int half, int, float& value) { value *= kept[half]; });
      memory.weighted.add_weighted(read, weights, offset);
    });

    float share[2];
    for (int half = 0; half < 2; ++half) {
      total[half] = warp_sum(total[half], 4);
      share[half] = 1 / total[half];
      if (lane() % 4 == 0 && at.own(half) < at.length && views.log_sums != nullptr) {
        views.log_sums[at.statistic(at.own(half))] = best[half] + log2f(total[half]);
      }
    }
    read.each([&](int half, int, float& value) { value *= share[half]; });
    at.write(read, Role::query,
             [&](int64_t row, int64_t column, float2 pair) { views.read.row<float2>(row)[column / 2] = pair; });
  }
};

// It sweeps twice, first for the means, which spares the plan a saved copy of the read.
template <Format Half, int Width>
struct QueryGradientByTile {
  using Team = OneBlock<kTileThreads, TileMemory<Half, Width>>;
  AttentionViews views;

  __device__ void operator()(int64_t item, TileMemory<Half, Width>& memory) const {
    const HeadTile<Half, Width> at(views, item);
    memory.scored.fill(at.spikes(Role::query, at.first));
    memory.weighted.fill(at.read_gradient(at.first));
    sync_block();
    const OwnRows<Width> queries = memory.scored.own_rows();
    const OwnRows<Width> read_gradient = memory.weighted.own_rows();
    float log_sum[2];
    for (int half = 0; half < 2; ++half) {
      log_sum[half] = at.own(half) < at.length ? views.log_sums[at.statistic(at.own(half))] : 0;
    }

    float mean[2] = {};
    // weight * (its gradient - mean)
    const auto score_gradients = [&](int from, int offset) {
      auto result = memory.scored.template products<kStep<Width>>(queries, offset);
      auto gradients = memory.weighted.template products<kStep<Width>>(read_gradient, offset);
      result.each_with(gradients, [&](int half, int key, float& value, float& gradient) {
        value =
            power_of_two(at.score(value, at.own(half) - from - offset - key) - log_sum[half]) * (gradient - mean[half]);
      });
      return result;
    };

    float sum[2] = {};
    sweep_keys(at, memory, [&](int from, int offset) {
      score_gradients(from, offset).each([&](int half, int, float& value) { sum[half] += value; });
    });
    for (int half = 0; half < 2; ++half) {
      mean[half] = warp_sum(sum[half], 4);
      if (lane() % 4 == 0 && at.own(half) < at.length) views.means[at.statistic(at.own(half))] = mean[half];
    }

    Sums<Width> result;
    sweep_keys(at, memory, [&](int from, int offset) {
      memory.scored.add_weighted(result, score_gradients(from, offset), offset);
    });
    at.write_gradient(result, Role::query, at.score.scale);
  }
};

// Queries past the window's end have no spikes and no gradient, and so add nothing.
template <Format Half, int Width>
struct KeyGradientByTile {
  using Team = OneBlock<kTileThreads, TileMemory<Half, Width>>;
  AttentionViews views;

  __device__ void operator()(int64_t item, TileMemory<Half, Width>& memory) const {
    const HeadTile<Half, Width> at(views, item);
    memory.scored.fill(at.spikes(Role::key, at.first));
    memory.weighted.fill(at.spikes(Role::value, at.first));
    sync_block();
    const OwnRows<Width> keys = memory.scored.own_rows();
    const OwnRows<Width> values = memory.weighted.own_rows();

    Sums<Width> key_gradient;
    Sums<Width> value_gradient;
    const int end = std::min(at.length, at.first + at.reach() + kTile);
    // The block's first half brings the log-sums, and its second the means.
    const bool brings_means = thread_in_block() >= kTile;
    const int index = thread_in_block() % kTile;
    const float* statistics = brings_means ? views.means : views.log_sums;
    float* kept = brings_means ? &memory.means[index] : &memory.log_sums[index];
    const auto statistic_of = [&](int from) {
      return from + index < at.length ? statistics[at.statistic(from + index)] : 0;
    };
    auto queries = at.spikes(Role::query, at.first);
    // Wide heads leave no registers to hold the gradient ahead.
    constexpr bool kAhead = Width <= 64;
    Share<Width, uint4> read_gradient;
    if constexpr (kAhead) read_gradient = at.read_gradient(at.first);
    float statistic = statistic_of(at.first);
    for (int from = at.first; from < end; from += kTile) {
      sync_block();
      memory.scored.fill(queries);
      memory.weighted.fill(kAhead ? read_gradient : at.read_gradient(from));
      *kept = statistic;
      sync_block();
      if (from + kTile < end) {
        queries = at.spikes(Role::query, from + kTile);
        if constexpr (kAhead) read_gradient = at.read_gradient(from + kTile);
        statistic = statistic_of(from + kTile);
      }
#pragma unroll 1
      for (int offset = 0; offset < kTile && from + offset < at.length; offset += kStep<Width>) {
        if (from + offset + kStep<Width> <= at.first_of_warp()) continue;
        auto weights = memory.scored.template products<kStep<Width>>(keys, offset);
        auto gradients = memory.weighted.template products<kStep<Width>>(values, offset);
        weights.each_with(gradients, [&](int half, int query, float& weight, float& gradient) {
          weight =
              power_of_two(at.score(weight, from + offset + query - at.own(half)) - memory.log_sums[offset + query]);
          gradient = weight * (gradient - memory.means[offset + query]);
        });
        memory.weighted.add_weighted(value_gradient, weights, offset);
        memory.scored.add_weighted(key_gradient, gradients, offset);
      }
    }
    at.write_gradient(key_gradient, Role::key, at.score.scale);
    at.write_gradient(value_gradient, Role::value, 1);
  }
};

template <template <Format, int> typename Kernel, Format Half>
void launch_by_width(const Context& context, const AttentionViews& views) {
  const int64_t items = views.read.rows / views.seq_len * views.heads * divide_up(views.seq_len, kTile);
  if (views.head_size <= 32) return launch(context, items, Kernel<Half, 32>{views});
  if (views.head_size <= 64) return launch(context, items, Kernel<Half, 64>{views});
  launch(context, items, Kernel<Half, 128>{views});
}

template <template <Format, int> typename Kernel>
bool launch_tiled(const Context& context, const AttentionViews& views) {
  if (views.head_size % 8 != 0 || views.head_size > 128) return false;
  if (!views.read.aligned || (views.qkv_gradient && !views.qkv_gradient.aligned)) return false;
  if (context.half == Format::bf16) {
    launch_by_width<Kernel, Format::bf16>(context, views);
  } else {
    launch_by_width<Kernel, Format::fp16>(context, views);
  }
  return true;
}

}  // namespace

bool queue_tiled_attention(const Context& context, const AttentionViews& views) {
  return launch_tiled<AttendByTile>(context, views);
}

bool queue_tiled_attention_backward(const Context& context, const AttentionViews& views) {
  return launch_tiled<QueryGradientByTile>(context, views) && launch_tiled<KeyGradientByTile>(context, views);
}

}  // namespace spikefit::cuda
