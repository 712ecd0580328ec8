#include "backend/cuda/sums.cuh"

namespace spikefit::cuda {
namespace {

// An item is a slab of a band.
template <Format F>
struct SumBands {
  using Team = BandBlock;
  Numbers<F> values;
  Floats factors;
  Floats partial;

  Items items() const { return {partial.rows, slabs_of(partial)}; }
  Cost cost() const { return {bytes_of(values, factors, partial)}; }

  __device__ void operator()(int band, int slab, BandSums& sums) const {
    sums.sum(partial, band, slab, values.rows, [&](int row, int octet) {
      const Octet value = load(values, row, octet);
      return factors ? value * load(factors, row, octet) : value;
    });
  }
};

// An item is 32 columns. It is that narrow so that many blocks share the work, and each thread reads few rows.
struct AddBands {
  static constexpr int kGroups = 64;
  struct Shared {
    float at[kGroups][32];
  };
  using Team = OneBlock<4 * kGroups, Shared>;
  Floats partial;
  float scale;
  Floats total;

  Items items() const { return {divide_up(total.columns, 32)}; }
  Cost cost() const { return {bytes_of(partial, total, total)}; }

  __device__ void operator()(int item, int /*part*/, Shared& shared) const {
    const int group = thread_in_block() / 4;
    const int octet = thread_in_block() % 4;
    Octet own;
#pragma unroll 4
    for (int row = group; row < partial.rows; row += kGroups) own += load(partial, row, 4 * item + octet);
    for (int i = 0; i < 8; ++i) shared.at[group][8 * octet + i] = own[i];
    sync_block();
    const int column = 32 * item + thread_in_block();
    if (thread_in_block() >= 32 || column >= total.columns) return;
    float sum = 0;
    for (const auto& of_group : shared.at) sum += of_group[thread_in_block()];
    total.row<float>(0)[column] += scale * sum;
  }
};

// One item.
struct SumColumn {
  using Team = ReducingBlock;
  Floats values;
  float scale;
  float* sum;

  Items items() const { return {1}; }
  Cost cost() const { return {bytes_of(values)}; }

  __device__ void operator()(int /*item*/, int /*part*/, BlockReduction& block) const {
    float own = 0;
    for (int row = thread_in_block(); row < values.rows; row += Team::kSize) own += *values.row<float>(row);
    const float total = block.sum(own);
    if (thread_in_block() == 0) *sum += scale * total;
  }
};

}  // namespace

void queue_add_bands(const Context& context, const View& partial, float scale, const Tensor& total) {
  if (total) launch(context, AddBands{partial, scale, context[total]});
}

void queue_column_sums(const Context& context, const Tensor& scratch, const Tensor& values, const Tensor& factors,
                       float scale, const Tensor& total) {
  const View partial = place_bands(context, bands(values.rows, values.columns), scratch, values.columns);
  context.with_format_of(values,
                         [&]<Format F>() { launch(context, SumBands<F>{context[values], context[factors], partial}); });
  queue_add_bands(context, partial, scale, total);
}

void queue_sum(const Context& context, const View& values, float scale, float* sum) {
  launch(context, SumColumn{values, scale, sum});
}

}  // namespace spikefit::cuda
