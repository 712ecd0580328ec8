#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/sums.h"

namespace spikefit::cuda {
namespace {

// An item is 32 octets of one band of rows. Each band has a row of `sums`.
struct SumBands {
  static constexpr int kWarps = 8;
  struct Parts {
    float at[kWarps][8][kWarp];
  };
  using Team = OneBlock<kWarps * kWarp, Parts>;
  View values;
  View factors;
  float scale;
  View sums;
  bool accumulate;

  int64_t items() const { return sums.rows * divide_up(values.octets(), kWarp); }

  __device__ void operator()(int64_t item, Parts& parts) const {
    const int64_t band = item % sums.rows;
    const int64_t octet = item / sums.rows * kWarp + lane();
    const bool inside = octet < values.octets();
    Octet sum;
    for (int64_t row = band * kWarps + warp_in_block(); inside && row < values.rows; row += sums.rows * kWarps) {
      const Octet value = load(values, row, octet);
      sum += factors ? value * load(factors, row, octet) : value;
    }
    for (int i = 0; i < 8; ++i) parts.at[warp_in_block()][i][lane()] = sum[i];
    sync_block();
    if (warp_in_block() > 0 || !inside) return;
    for (int warp = 1; warp < kWarps; ++warp) {
      for (int i = 0; i < 8; ++i) sum[i] += parts.at[warp][i][lane()];
    }
    store(sums, band, octet, accumulate ? load(sums, band, octet) + scale * sum : scale * sum);
  }
};

// One item.
struct SumColumn {
  using Team = ReducingBlock;
  View values;
  float scale;
  float* sum;

  __device__ void operator()(int64_t /*item*/, BlockReduction& block) const {
    float own = 0;
    for (int64_t row = thread_in_block(); row < values.rows; row += Team::kSize) own += *values.row<float>(row);
    const float total = block.sum(own);
    if (thread_in_block() == 0) *sum += scale * total;
  }
};

}  // namespace

void queue_column_sums(const Context& context, const Tensor& scratch, const View& values, const View& factors,
                       float scale, const View& sums) {
  SumBands last{values, factors, scale, sums, true};
  const Tensor partial = bands({0, values.rows, values.columns}).in(scratch).first;
  if (partial.rows > 1) {
    const SumBands first{values, factors, 1, context[partial].part(0, values.columns), false};
    launch(context, first.items(), first);
    last.values = first.sums;
    last.factors = {};
  }
  launch(context, last.items(), last);
}

void queue_sum(const Context& context, const View& values, float scale, float* sum) {
  launch(context, 1, SumColumn{values, scale, sum});
}

}  // namespace spikefit::cuda
