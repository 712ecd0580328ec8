#include "backend/cuda/tile.cuh"

namespace spikefit::cuda {
namespace {

template <Format Half, int Width, Coding C>
struct AttendByTile {
  using Team = OneBlock<kTileThreads, TileMemory<Half, Width>>;
  AttentionViews views;

  Items items() const { return HeadTile<Half, Width, C>::items(views); }
  Cost cost() const { return views.forward_cost(); }

  __device__ void operator()(int sequence, int part, TileMemory<Half, Width>& memory) const {
    const HeadTile<Half, Width, C> at(views, sequence, part);
    memory.scored.fill(at.spikes(Role::query, at.first));
    sync_block();
    const OwnRows<Width> queries = memory.scored.own_rows();

    Sums<Width> read;
    // A query's score with itself is at least 0, so the running maximum can start there.
    float best[2] = {};
    float total[2] = {};
    sweep_keys(at, memory, [&](int from, int offset) {
      auto weights = memory.scored.template products<kStep<Width>>(queries, offset);
      at.template to_scores<Role::query>(weights, from + offset);
      float top[2] = {best[0], best[1]};
      weights.each([&](int half, int, float& value) { top[half] = fmaxf(top[half], value); });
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
      share[half] = views.unit / total[half];
      if (lane() % 4 == 0 && at.own(half) < at.length && views.log_sums) {
        at.statistic(views.log_sums, at.own(half)) = best[half] + log2f(total[half]);
      }
    }
    read.each([&](int half, int, float& value) { value *= share[half]; });
    at.write(views.read, Role::query, read);
  }
};

}  // namespace

void queue_tiled_read(const Context& context, const AttentionViews& views) {
  launch_tiled<AttendByTile>(context, views);
}

}  // namespace spikefit::cuda
