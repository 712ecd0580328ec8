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

  // A lane has the columns that are this far, and one further, into each run of eight.
  __device__ static int first_column() { return 2 * (lane() % 4); }

  // Calls visit(half, column - first_column(), value) on each of this lane's values. The first two are constants.
  template <typename Visit>
  __device__ void each(const Visit& visit) {
    each_with(*this, [&](int half, int column, float& value, float&) { visit(half, column, value); });
  }

  template <typename Visit>
  __device__ void each_with(Sums& other, const Visit& visit) {
#pragma unroll
    for (int group = 0; group < Columns / 8; ++group) {
#pragma unroll
      for (int i = 0; i < 4; ++i) visit(i / 2, 8 * group + i % 2, at[group][i], other.at[group][i]);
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
  // Each row has 16 spare bytes, so that eight rows in a run lie in different banks of shared memory.
  alignas(16) uint16_t at[kTile][Width + 8];

  // By the whole block.
  template <typename Element>
  __device__ void fill(const Share<Width, Element>& share) {
#pragma unroll
    for (int turn = 0; turn < share.kTurns; ++turn) {
      reinterpret_cast<Packed<Half>*>(at[share.position(turn)])[share.octet()] = to_operands<Half>(share.at[turn]);
    }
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
      const uint32_t a[4] = {pack_pair<Half>(left[0], left[1]), pack_pair<Half>(left[2], left[3]),
                             pack_pair<Half>(right[0], right[1]), pack_pair<Half>(right[2], right[3])};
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

// An item: 64 positions of one head of a sequence. A sequence is one time step of one window.
template <Format Half, int Width, Coding C>
struct HeadTile {
  const AttentionViews& views;
  int length;
  int first;  // The first position that the block owns.
  int head;
  int first_row;  // Of position 0.
  Scoring score;

  SPIKEFIT_HOST_DEVICE static int tiles(const AttentionViews& views) { return (views.seq_len - 1) / kTile + 1; }
  static Items items(const AttentionViews& views) {
    return {views.read.rows / views.seq_len, views.heads * tiles(views)};
  }

  __device__ HeadTile(const AttentionViews& all, int sequence, int part)
      : views(all),
        length(all.seq_len),
        first(part % tiles(all) * kTile),
        head(part / tiles(all)),
        first_row(sequence / all.time_steps * all.seq_len * all.time_steps + sequence % all.time_steps),
        score(all.scoring(head)) {}

  __device__ int row(int position) const { return first_row + position * views.time_steps; }
  __device__ float& statistic(const Floats& of, int position) const { return of.row<float>(row(position))[head]; }
  __device__ int own(int half) const { return first + Sums<Width>::row(half); }
  __device__ int first_of_warp() const { return first + 16 * warp_in_block(); }
  __device__ int reach() const { return (score.reach + kTile - 1) / kTile * kTile; }
  __device__ bool has(int position, int octet) const { return position < length && 8 * octet < views.head_size; }

  // Turns the products of the warp's own positions with `Count` others, from `others` on, into scores.
  template <Role Own, int Count>
  __device__ void to_scores(Sums<Count>& products, int others) const {
    constexpr int kSign = Own == Role::query ? 1 : -1;
    int lag[2];
    float decay[2];
    for (int half = 0; half < 2; ++half) {
      lag[half] = kSign * (own(half) - others - products.first_column());
      decay[half] = -score.per_lag * static_cast<float>(lag[half]);
    }
    products.each([&](int half, int column, float& value) {
      value = fmaf(score.per_match, value, fmaf(score.per_lag, static_cast<float>(kSign * column), decay[half]));
    });
    // Only on the diagonal can a key come after its query.
    if (Own == Role::query ? others + Count <= first_of_warp() : others >= first_of_warp() + 16) return;
    products.each([&](int half, int column, float& value) { value = lag[half] < kSign * column ? -HUGE_VALF : value; });
  }

  // This thread's share of the tile that starts at `from`. An octet is a `Stored` in memory, and a `Held` in registers.
  template <typename Stored, typename Held = Stored>
  __device__ Share<Width, Held> fetch(const View& view, Role role, int from) const {
    Share<Width, Held> share;
    const int octet = views.column(role, head) / 8 + share.octet();
#pragma unroll
    for (int turn = 0; turn < share.kTurns; ++turn) {
      const int position = from + share.position(turn);
      if (has(position, share.octet())) share.at[turn] = Held{view.row<Stored>(row(position))[octet]};
    }
    return share;
  }

  __device__ auto numbers(const View& view, int from) const { return fetch<Packed<Half>>(view, Role::query, from); }

  __device__ auto spikes(Role role, int from) const {
    if constexpr (C == Coding::spikes) {
      return fetch<uint8_t, Bits>(views.qkv, role, from);
    } else {
      return fetch<Packed<C == Coding::counts ? Format::i8 : Half>>(views.qkv, role, from);
    }
  }

  // Writes the block's own positions.
  __device__ void write(const View& view, Role role, const Sums<Width>& sums, float scale = 1) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int octet = 0; octet < Width / 8; ++octet) {
        if (!has(own(half), octet)) continue;
        view.row<uint32_t>(row(own(half)))[(views.column(role, head) + 8 * octet + sums.first_column()) / 2] =
            pack_pair<Half>(scale * sums.at[octet][2 * half], scale * sums.at[octet][2 * half + 1]);
      }
    }
  }
};

template <Format Half, int Width>
struct TileMemory {
  Tile<Half, Width> scored;    // The keys; in KeyGradientByTile, the queries.
  Tile<Half, Width> weighted;  // The values; in KeyGradientByTile, the read's gradient.
  float log_sums[kTile];
  float means[kTile];
};

// The other positions that a warp takes at once. Wide heads leave fewer registers for them.
template <int Width>
constexpr int kStep = Width > 64 ? 16 : 32;

// Brings the keys and values that the block's queries reach, and calls step(the tile's first key, offset in it).
template <Format Half, int Width, Coding C, typename Step>
__device__ void sweep_keys(const HeadTile<Half, Width, C>& at, TileMemory<Half, Width>& memory, const Step& step) {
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

template <template <Format, int, Coding> typename Kernel, Format Half, Coding C>
void launch_by_width(const Context& context, const AttentionViews& views) {
  if (views.head_size <= 32) return launch(context, Kernel<Half, 32, C>{views});
  if (views.head_size <= 64) return launch(context, Kernel<Half, 64, C>{views});
  launch(context, Kernel<Half, 128, C>{views});
}

template <template <Format, int, Coding> typename Kernel, Format Half>
void launch_by_coding(const Context& context, const AttentionViews& views) {
  const Coding coding = coding_in(views.qkv);
  if (coding == Coding::spikes) return launch_by_width<Kernel, Half, Coding::spikes>(context, views);
  if (coding == Coding::counts) return launch_by_width<Kernel, Half, Coding::counts>(context, views);
  launch_by_width<Kernel, Half, Coding::values>(context, views);
}

template <template <Format, int, Coding> typename Kernel>
void launch_tiled(const Context& context, const AttentionViews& views) {
  if (context.operand == Format::bf16) return launch_by_coding<Kernel, Format::bf16>(context, views);
  launch_by_coding<Kernel, Format::fp16>(context, views);
}

}  // namespace spikefit::cuda
