#pragma once

// Sums in a fixed order, with no atomic addition of floats, so that a resumed run repeats itself exactly.
//
// A matrix's rows are summed in two stages. The rows are dealt to bands, and a block sums one band into its own row of
// partial sums. A second kernel then adds those rows up. A slab is the 32 octets that a warp takes at once.

#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"

namespace spikefit::cuda {

SPIKEFIT_HOST_DEVICE inline int slabs_of(const View& view) { return (view.octets() + kWarp - 1) / kWarp; }

// The shared memory of a block that sums a band. Each of its warps takes other rows.
struct BandSums {
  static constexpr int kThreads = kBandWarps * kWarp;
  alignas(16) float at[kBandWarps][8 * kWarp];

  // By the whole block. Sets the band's partial sums of this slab.
  __device__ void join(const Octet& own, const Floats& partial, int band, int slab) {
    static_assert(kThreads == 8 * kWarp, "Each thread adds up one column.");
    sync_block();
    reinterpret_cast<Packed<Format::f32>*>(at[warp_in_block()])[lane()] = Packed<Format::f32>::of(own);
    sync_block();
    const int column = slab * kThreads + thread_in_block();
    if (column >= partial.columns) return;
    float sum = 0;
    for (const auto& of_warp : at) sum += of_warp[thread_in_block()];
    partial.row<float>(band)[column] = sum;
  }

  // By the whole block. Sums term(row, octet), an Octet, over the band's share of `rows` rows.
  template <typename Term>
  __device__ void sum(const Floats& partial, int band, int slab, int rows, const Term& term) {
    const int octet = slab * kWarp + lane();
    Octet own;
    if (octet < partial.octets()) {
      for (int row = band * kBandWarps + warp_in_block(); row < rows; row += partial.rows * kBandWarps) {
        own += term(row, octet);
      }
    }
    join(own, partial, band, slab);
  }
};
using BandBlock = OneBlock<BandSums::kThreads, BandSums>;

// How a block of kBandWarps warps takes whole rows, with an octet for each thread. A team of warps shares a row, and
// the block has as many teams as fit. A row too wide for all the warps is taken in groups of columns.
struct RowTeams {
  int warps;
  int count;
  int groups;

  explicit RowTeams(const View& rows)
      : warps(std::min(slabs_of(rows), kBandWarps)),
        count(kBandWarps / warps),
        groups(static_cast<int>(divide_up(slabs_of(rows), warps))) {}

  // This thread's team, which is `count` if its warp is left over; and its warp's place in the team.
  __device__ int own() const { return warp_in_block() / warps; }
  __device__ int warp() const { return warp_in_block() % warps; }
  __device__ int octet(int group) const { return (group * warps + warp()) * kWarp + lane(); }
};

// The shared memory in which those teams add up a value from each thread. Turns alternate between its two halves, so
// that one barrier is enough.
struct RowSums {
  float of_warp[2][kBandWarps];

  // By the whole block.
  __device__ float sum(float value, const RowTeams& teams, int& turn) {
    float* half = of_warp[turn++ % 2];
    value = warp_sum(value);
    if (lane() == 0) half[warp_in_block()] = value;
    sync_block();
    const int first = warp_in_block() - teams.warp();
    float total = 0;
    for (int warp = first; warp < first + teams.warps && warp < kBandWarps; ++warp) total += half[warp];
    return total;
  }
};

// The partial sums, placed in `scratch`, for this many columns.
inline View place_bands(const Context& context, const Staging& bands, const Tensor& scratch, int64_t columns) {
  return context[bands.in(scratch).first].part(0, columns);
}

// The second stage: total (1, columns) += scale * the sum of the rows of `partial`. It does nothing without a `total`.
void queue_add_bands(const Context& context, const View& partial, float scale, const Tensor& total);

// Both stages: total += scale * the sum of the rows of `values`, each times that row of `factors` unless it is absent.
void queue_column_sums(const Context& context, const Tensor& scratch, const Tensor& values, const Tensor& factors,
                       float scale, const Tensor& total);

// *sum += scale * the sum of the first column of `values`, which are f32.
void queue_sum(const Context& context, const View& values, float scale, float* sum);

}  // namespace spikefit::cuda
