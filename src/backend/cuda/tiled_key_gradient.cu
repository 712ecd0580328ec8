#include "backend/cuda/tile.cuh"

namespace spikefit::cuda {
namespace {

// Queries past the window's end have no spikes and no gradient, and so add nothing.
template <Format Half, int Width, Coding C>
struct KeyGradientByTile {
  using Team = OneBlock<kTileThreads, TileMemory<Half, Width>>;
  AttentionViews views;

  Items items() const { return HeadTile<Half, Width, C>::items(views); }
  Cost cost() const { return views.key_cost(); }

  __device__ void operator()(int sequence, int part, TileMemory<Half, Width>& memory) const {
    const HeadTile<Half, Width, C> at(views, sequence, part);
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
    const Floats& statistics = brings_means ? views.means : views.log_sums;
    float* kept = brings_means ? &memory.means[index] : &memory.log_sums[index];
    const auto statistic_of = [&](int from) {
      return from + index < at.length ? at.statistic(statistics, from + index) : 0;
    };
    auto queries = at.spikes(Role::query, at.first);
    // Wide heads leave no registers to hold the gradient ahead.
    constexpr bool kAhead = Width <= 64;
    Share<Width, Packed<Half>> read_gradient;
    if constexpr (kAhead) read_gradient = at.numbers(views.read_gradient, at.first);
    float statistic = statistic_of(at.first);
    for (int from = at.first; from < end; from += kTile) {
      sync_block();
      memory.scored.fill(queries);
      memory.weighted.fill(kAhead ? read_gradient : at.numbers(views.read_gradient, from));
      *kept = statistic;
      sync_block();
      if (from + kTile < end) {
        queries = at.spikes(Role::query, from + kTile);
        if constexpr (kAhead) read_gradient = at.numbers(views.read_gradient, from + kTile);
        statistic = statistic_of(from + kTile);
      }
#pragma unroll 1
      for (int offset = 0; offset < kTile && from + offset < at.length; offset += kStep<Width>) {
        if (from + offset + kStep<Width> <= at.first_of_warp()) continue;
        auto weights = memory.scored.template products<kStep<Width>>(keys, offset);
        auto gradients = memory.weighted.template products<kStep<Width>>(values, offset);
        at.template to_scores<Role::key>(weights, from + offset);
        const int first_query = offset + weights.first_column();
        weights.each_with(gradients, [&](int, int column, float& weight, float& gradient) {
          weight = power_of_two(weight - memory.log_sums[first_query + column]);
          gradient = weight * fmaf(views.unit, gradient, -memory.means[first_query + column]);
        });
        memory.weighted.add_weighted(value_gradient, weights, offset);
        memory.scored.add_weighted(key_gradient, gradients, offset);
      }
    }
    at.write(views.qkv_gradient, Role::key, key_gradient, at.score.to_gradient);
    at.write(views.qkv_gradient, Role::value, value_gradient);
  }
};

}  // namespace

void queue_tiled_key_gradient(const Context& context, const AttentionViews& views) {
  launch_tiled<KeyGradientByTile>(context, views);
}

}  // namespace spikefit::cuda
