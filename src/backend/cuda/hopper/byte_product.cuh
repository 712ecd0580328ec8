#pragma once

// A product in bytes, whose result never reaches the card's memory. Each tile of it is left in shared memory as bf16,
// where two warpgroups finish it: they run the neurons on it, or add it to the stream.

#include "backend/cuda/hopper/bytes.h"
#include "backend/cuda/hopper/pipeline.cuh"
#include "backend/cuda/spikes.cuh"
#include "backend/cuda/sums.cuh"

namespace spikefit::cuda::hopper {

// Each row has 16 spare bytes, so that eight rows in a run lie in different banks of shared memory.
using ResultRows = Packed<Format::bf16>[kTileRows][kTileColumns / 8 + 1];

// A tile of the result, as a thread that finishes it sees it. A warp takes a token at a time, and each lane an octet.
struct Result {
  const ResultRows& rows;
  int band;  // Which run of rows it is.
  int slab;  // Which run of columns.
  int first_row;
  int first_token;
  int end_token;

  __device__ int octet() const { return slab * kWarp + lane(); }

  template <typename Work>
  __device__ void each_token(const Work& work) const {
    for (int token = first_token + warp_in_block(); token < end_token; token += kBandWarps) work(token);
  }
};

// Rows are counted as in the whole result. The octet is the thread's own.
__device__ inline Packed<Format::bf16> fetch(const Result& result, int row, int /*octet*/) {
  return result.rows[row - result.first_row][lane()];
}

// Four bits as four bytes. The multiplication puts bit n at place 8n.
__device__ inline uint32_t bytes_of_bits(uint32_t bits) { return (bits & 0xf) * 0x204081 & 0x1010101; }

// `Finish` has bytes(), and these two for a whole warp:
//   prepare(first row, slab)                     a tile ahead; it may ask for what it will read
//   operator()(result, column scales, BandSums)  the result has yet to be multiplied by those scales
template <typename Finish>
struct ByteProduct {
  static constexpr int kFinishers = BandSums::kThreads / kWarpgroup;

  struct Shared {
    Ring<3> ring;
    ResultRows result;
    BandSums sums;
    Barrier written;
    Barrier finished;

    __device__ void start() {
      ring.start();
      written.start(kMultipliers * kWarpsPerGroup);
      finished.start(kBandWarps);
    }
  };

  Boxes left_boxes;
  Boxes right_boxes;
  Bytes left;   // (rows, depth). It may be bits, and have no scales.
  Bytes right;  // (columns, depth)
  int time_steps;
  Finish finish;

  // A tile holds whole tokens.
  int band_tokens = kTileRows / time_steps;
  int bands = static_cast<int>(divide_up(left.values.rows, band_tokens* time_steps));
  int slabs = static_cast<int>(divide_up(right.values.rows, kTileColumns));
  int stages = static_cast<int>(divide_up(right.values.columns, kPanelRowBytes));

  SPIKEFIT_HOST_DEVICE int tiles() const { return bands * slabs; }
  Cost cost() const {
    const int64_t flops = 2 * int64_t{left.values.rows} * right.values.rows * right.values.columns;
    return {bytes_of(left.values, left.scales, right.values, right.scales, finish), flops};
  }

  __device__ int first_row(int tile) const { return tile / slabs * band_tokens * time_steps; }

  // Bits are spread to bytes on their way, a row by each thread. The copy engine brings all else.
  __device__ void load(Shared& shared) const {
    const bool bits = left.values.format == Format::other;
    const int own = thread_in_block() % kWarpgroup;
    unsigned turn = 0;
    for_own_tiles(tiles(), [&](int tile, int) {
      const int first = first_row(tile), first_column = tile % slabs * kTileColumns;
      const uint4* row = left.values.template row<const uint4>(min(first + own, left.values.rows - 1));
      for (int depth = 0; depth < stages; ++depth, ++turn) {
        const uint4 fired = bits ? row[depth] : uint4{};
        const auto copy = [&](Stage& stage, Barrier& arrived) {
          right_boxes.copy(first_column, depth * kPanelRowBytes, stage.right, arrived);
          if (!bits) left_boxes.copy(first, depth * kPanelRowBytes, stage.left[0], arrived);
        };
        shared.ring.fill(turn, bits ? sizeof(Stage::right) : sizeof(Stage), copy, [&](Stage& stage) {
          if (!bits) return;
          const uint32_t words[] = {fired.x, fired.y, fired.z, fired.w};
#pragma unroll
          for (int piece = 0; piece < 8; ++piece) {
            const uint32_t some = words[piece / 2] >> piece % 2 * 16;
            *reinterpret_cast<uint4*>(piece_of(stage.left[0], own, piece)) = {
                bytes_of_bits(some), bytes_of_bits(some >> 4), bytes_of_bits(some >> 8), bytes_of_bits(some >> 12)};
          }
        });
      }
    });
  }

  __device__ void multiply(int multiplier, Shared& shared) const {
    const int first_of_warp = 16 * (warp_in_block() - kFirstMultiplier * kWarpsPerGroup);
    unsigned turn = 0;
    int32_t sums[128];
    for_own_tiles(tiles(), [&](int tile, int number) {
      float scales[2];
      for (int half = 0; half < 2; ++half) {
        const int row = min(first_row(tile) + first_of_warp + lane() / 4 + 8 * half, left.values.rows - 1);
        scales[half] = left.scales ? left.scales.template row<float>(0)[row] : 1;
      }
      shared.ring.multiply_stages(sums, multiplier, turn, stages);
      shared.finished.await(number - 1);
#pragma unroll
      for (int n = 0; n < kTileColumns / 16; ++n) {
        uint32_t pairs[4];
        for (int i = 0; i < 4; ++i) {
          pairs[i] = pack_pair<Format::bf16>(scales[i % 2] * static_cast<float>(sums[8 * n + 2 * i]),
                                             scales[i % 2] * static_cast<float>(sums[8 * n + 2 * i + 1]));
        }
        auto* to = &shared.result[first_of_warp + lane() % 16][2 * n + lane() / 16];
        store_matrices(reinterpret_cast<std::byte*>(to), pairs);
      }
      shared.written.arrive();
    });
  }

  __device__ void finish_tiles(Shared& shared) const {
    const int tokens = left.values.rows / time_steps;
    for_own_tiles(tiles(), [&](int tile, int number) {
      if (const int next = tile + static_cast<int>(gridDim.x); next < tiles())
        finish.prepare(first_row(next), next % slabs);
      const int band = tile / slabs;
      const Result result{shared.result,      band,
                          tile % slabs,       first_row(tile),
                          band * band_tokens, min(tokens, (band + 1) * band_tokens)};
      const Octet scales = cuda::load(Floats(right.scales), 0, result.octet());
      shared.written.await(number);
      finish(result, scales, shared.sums);
      shared.finished.arrive();
    });
  }

  __device__ void operator()(int warpgroup, Shared& shared) const {
    if (warpgroup < kFinishers) {
      keep_registers<64>();
      finish_tiles(shared);
    } else if (warpgroup < kFirstMultiplier) {
      keep_registers<32>();
      load(shared);
    } else {
      take_registers<160>();
      multiply(warpgroup - kFirstMultiplier, shared);
    }
  }
};

template <typename Kernel, typename Finish>
void launch_byte_product(const Context& context, const Bytes& left, const Bytes& right, int64_t time_steps,
                         const Finish& finish) {
  const Boxes right_boxes(right.values, kTileColumns);
  const Boxes left_boxes = left.values.format == Format::other ? right_boxes : Boxes(left.values, kTileRows);
  launch_tiles(context, Kernel{{left_boxes, right_boxes, left, right, static_cast<int>(time_steps), finish}});
}

}  // namespace spikefit::cuda::hopper
