#pragma once

// The pieces of attention on tensor cores. A block owns 64 positions of one head, 16 to a warp, and keeps them in
// registers. The other positions pass through shared memory, 64 at a time.

#include "backend/cuda/attention.cuh"

namespace spikefit::cuda {

inline constexpr int kTile = 64;
inline constexpr int kTileThreads = kTile / 16 * kWarp;

// 16 rows of floats, spread over a warp as multiply_add() leaves them.
template <int Columns>
struct Sums {
  float at[Columns / 8][4] = {};

  // A lane has two rows: `half` is 0 or 1.
  __device__ static int row(int half) { return 16 * warp_in_block() + lane() / 4 + 8 * half; }

  // Calls visit(half, column, value) on each of this lane's.
  template <typename Visit>
  __device__ void each(const Visit& visit) {
    each_with(*this, [&](int half, int column, float& value, float&) { visit(half, column, value); });
  }

  template <typename Visit>
  __device__ void each_with(Sums& other, const Visit& visit) {
#pragma unroll
    for (int group = 0; group < Columns / 8; ++group) {
#pragma unroll
      for (int i = 0; i < 4; ++i) visit(i / 2, 8 * group + 2 * (lane() % 4) + i % 2, at[group][i], other.at[group][i]);
    }
  }
};

// A warp's own 16 rows, as multiply_add() takes them.
template <int Width>
struct OwnRows {
  uint32_t at[Width / 16][4];
};

// A thread's octets of a tile. They are fetched a tile ahead, so that the products hide the wait for them.
template <int Width, typename Element>
struct Share {
  static constexpr int kTurns = kTile * Width / 8 / kTileThreads;
  static constexpr int kApart = kTile / kTurns;
  Element at[kTurns];

  __device__ static int position(int turn) { return thread_in_block() / (Width / 8) + turn * kApart; }
  __device__ static int octet() { return thread_in_block() % (Width / 8); }
};

// 64 positions of a head, padded with zeros to `Width` channels.
template <Format Half, int Width>
struct Tile {
  // The 16 bytes more put the eight rows of a matrix in different banks.
  alignas(16) uint16_t at[kTile][Width + 8];

  // By the whole block.
  template <typename Element>
  __device__ void fill(const Share<Width, Element>& share) {
#pragma unroll
    for (int turn = 0; turn < share.kTurns; ++turn) {
      reinterpret_cast<uint4*>(at[share.position(turn)])[share.octet()] = numbers_of(share.at[turn]);
    }
  }

  __device__ static uint4 numbers_of(uint4 numbers) { return numbers; }

  __device__ static uint4 numbers_of(uint32_t spikes) {
    constexpr uint32_t kOne = Half == Format::bf16 ? 0x3f80 : 0x3c00;
    // Each odd bit is copied to the place of the even one below it, 16 bits up.
    const uint32_t spread = spikes | spikes << 15;
    const auto pair = [&](int index) { return (spread >> 2 * index & 0x10001) * kOne; };
    return {pair(0), pair(1), pair(2), pair(3)};
  }

  __device__ OwnRows<Width> own_rows() const {
    OwnRows<Width> own;
#pragma unroll
    for (int k = 0; k < Width / 16; ++k) {
      load_matrices<false>(own.at[k], &at[16 * warp_in_block() + lane() % 16][16 * k + lane() / 16 * 8]);
    }
    return own;
  }

  // own · (`Count` positions from `first`)ᵀ
  template <int Count>
  __device__ Sums<Count> products(const OwnRows<Width>& own, int first) const {
    Sums<Count> sums;
#pragma unroll
    for (int k = 0; k < Width / 16; ++k) {
#pragma unroll
      for (int n = 0; n < Count / 16; ++n) {
        uint32_t b[4];
        load_matrices<false>(b, &at[first + 16 * n + lane() / 16 * 8 + lane() % 8][16 * k + lane() / 8 % 2 * 8]);
        multiply_add<Half>(sums.at[2 * n], own.at[k], b[0], b[1]);
        multiply_add<Half>(sums.at[2 * n + 1], own.at[k], b[2], b[3]);
      }
    }
    return sums;
  }

  // sums += weights · (`Count` positions from `first`)
  template <int Count>
  __device__ void add_weighted(Sums<Width>& sums, const Sums<Count>& weights, int first) const {
#pragma unroll
    for (int k = 0; k < Count / 16; ++k) {
      const float (&left)[4] = weights.at[2 * k];
      const float (&right)[4] = weights.at[2 * k + 1];
      const uint32_t a[4] = {pack_pair(Half, left[0], left[1]), pack_pair(Half, left[2], left[3]),
                             pack_pair(Half, right[0], right[1]), pack_pair(Half, right[2], right[3])};
#pragma unroll
      for (int n = 0; n < Width / 16; ++n) {
        uint32_t b[4];
        load_matrices<true>(b, &at[first + 16 * k + lane() % 16][16 * n + lane() / 16 * 8]);
        multiply_add<Half>(sums.at[2 * n], a, b[0], b[1]);
        multiply_add<Half>(sums.at[2 * n + 1], a, b[2], b[3]);
      }
    }
  }
};

// An item: 64 positions of one window, time step and head.
template <Format Half, int Width>
struct HeadTile {
  const AttentionViews& views;
  int length;
  int first;  // The first position that the block owns.
  int64_t head;
  int64_t first_row;  // Of position 0.
  Scoring score;

  SPIKEFIT_HOST_DEVICE static int64_t tiles(const AttentionViews& views) { return divide_up(views.seq_len, kTile); }

  __device__ HeadTile(const AttentionViews& all, int64_t item)
      : views(all),
        length(static_cast<int>(all.seq_len)),
        first(static_cast<int>(item % tiles(all)) * kTile),
        head(item / tiles(all) % all.heads),
        score(all, head) {
    const int64_t sequence = item / tiles(all) / all.heads;
    first_row = sequence / all.time_steps * all.seq_len * all.time_steps + sequence % all.time_steps;
  }

  __device__ int64_t row(int position) const { return first_row + position * views.time_steps; }
  __device__ int64_t statistic(int position) const { return row(position) * views.heads + head; }
  __device__ int own(int half) const { return first + Sums<Width>::row(half); }
  __device__ int first_of_warp() const { return first + 16 * warp_in_block(); }
  __device__ int reach() const { return static_cast<int>(round_up(score.reach, kTile)); }
  __device__ bool has(int position, int octet) const { return position < length && 8 * octet < views.head_size; }

  // Of the tile that starts at `from`. An octet is a `Stored` in memory, and a `Held` in registers.
  template <typename Stored, typename Held>
  __device__ Share<Width, Held> fetch(const View& view, Role role, int from) const {
    Share<Width, Held> share;
    const Stored* next = view.row<Stored>(row(from + share.position(0))) + views.column(role, head) / 8 + share.octet();
    const int64_t stride = share.kApart * views.time_steps * view.pitch / int64_t{sizeof(Stored)};
#pragma unroll
    for (int turn = 0; turn < share.kTurns; ++turn, next += stride) {
      share.at[turn] = has(from + share.position(turn), share.octet()) ? Held{*next} : Held{};
    }
    return share;
  }

  __device__ auto spikes(Role role, int from) const { return fetch<uint8_t, uint32_t>(views.qkv, role, from); }
  __device__ auto read_gradient(int from) const { return fetch<uint4, uint4>(views.read, Role::query, from); }

  // Calls put(row, an even column, two values) for the block's own positions.
  template <typename Put>
  __device__ void write(const Sums<Width>& sums, Role role, const Put& put) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int octet = 0; octet < Width / 8; ++octet) {
        if (!has(own(half), octet)) continue;
        put(row(own(half)), views.column(role, head) + 8 * octet + 2 * (lane() % 4),
            float2{sums.at[octet][2 * half], sums.at[octet][2 * half + 1]});
      }
    }
  }

  __device__ void write_gradient(const Sums<Width>& sums, Role role, float scale) const {
    write(sums, role, [&](int64_t to_row, int64_t column, float2 pair) {
      views.qkv_gradient.row<uint32_t>(to_row)[column / 2] = pack_pair(Half, scale * pair.x, scale * pair.y);
    });
  }
};

}  // namespace spikefit::cuda
