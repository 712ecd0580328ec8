#include "backend/cuda/tile.cuh"

namespace spikefit::cuda {
namespace {

// It also writes the means, which KeyGradientByTile reads.
template <Format Half, int Width, Coding C>
struct QueryGradientByTile {
  using Team = OneBlock<kTileThreads, TileMemory<Half, Width>>;
  AttentionViews views;

  Items items() const { return HeadTile<Half, Width, C>::items(views); }
  Cost cost() const { return views.query_cost(); }

  __device__ void operator()(int sequence, int part, TileMemory<Half, Width>& memory) const {
    const HeadTile<Half, Width, C> at(views, sequence, part);
    memory.scored.fill(at.spikes(Role::query, at.first));
    const auto own_gradient = at.numbers(views.read_gradient, at.first);
    const auto own_read = at.numbers(views.read, at.first);
    memory.weighted.fill(own_gradient);
#pragma unroll
    for (int turn = 0; turn < own_read.kTurns; ++turn) {
      const float sum = warp_sum(dot(own_read.at[turn].unpack(), own_gradient.at[turn].unpack()), Width / 8);
      if (own_read.octet() > 0) continue;
      memory.means[own_read.position(turn)] = sum;
      if (const int position = at.first + own_read.position(turn); position < at.length) {
        at.statistic(views.means, position) = sum;
      }
    }
    sync_block();
    const OwnRows<Width> queries = memory.scored.own_rows();
    const OwnRows<Width> read_gradient = memory.weighted.own_rows();
    float log_sum[2];
    float mean[2];
    for (int half = 0; half < 2; ++half) {
      log_sum[half] = at.own(half) < at.length ? at.statistic(views.log_sums, at.own(half)) : 0;
      mean[half] = memory.means[at.own(half) - at.first];
    }

    Sums<Width> result;
    sweep_keys(at, memory, [&](int from, int offset) {
      auto scores = memory.scored.template products<kStep<Width>>(queries, offset);
      auto gradients = memory.weighted.template products<kStep<Width>>(read_gradient, offset);
      at.template to_scores<Role::query>(scores, from + offset);
      scores.each_with(gradients, [&](int half, int, float& score, float& gradient) {
        gradient = power_of_two(score - log_sum[half]) * fmaf(views.unit, gradient, -mean[half]);
      });
      memory.scored.add_weighted(result, gradients, offset);
    });
    at.write(views.qkv_gradient, Role::query, result, at.score.to_gradient);
  }
};

}  // namespace

void queue_tiled_query_gradient(const Context& context, const AttentionViews& views) {
  launch_tiled<QueryGradientByTile>(context, views);
}

}  // namespace spikefit::cuda
