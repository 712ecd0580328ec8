#pragma once

// The CPU's tile sizes, and the scratch of each kernel that has some. A scratch type's constructor is run twice: to
// measure it for the plan, and to lay it out for the kernel.

#include <algorithm>
#include <concepts>
#include <cstddef>

#include "backend/ops.h"

namespace spikefit::cpu {

inline constexpr int64_t kMaxLanes = 16;      // Floats in the widest vector.
inline constexpr int64_t kTileRows = 256;     // Of every product; at least the most time steps.
inline constexpr int64_t kTileColumns = 256;  // Of a dense product.
inline constexpr int64_t kTileDepth = 1024;   // Of a dense product.

// Each thread has a part of the workspace: first room for dense products, then for a kernel's ThreadScratch. Scratch
// that fits there has the same address in every kernel, so it stays in that core's cache.
inline constexpr int64_t kLibraryBytes = int64_t{1} << 20;
inline constexpr int64_t kResidentScratchBytes = int64_t{1} << 19;
inline constexpr int64_t kWorkspacePerThread = kLibraryBytes + kResidentScratchBytes;

// Whether dense products run in bf16 here.
bool has_bf16();
// Whether it sums products of bytes exactly, and faster than those of wider numbers.
bool has_int8();
// Whether it has AVX2, but neither of those, nor wider vectors.
bool has_only_avx2();

// A piece of a matrix that stays in the first-level cache while rows of it are summed. Under `mixed` it holds 128
// columns of int16, each scaled so that no sum of its rows can overflow: such a sum is exact. Under `fp32` it holds
// 64 columns of floats. With only AVX2, a gradient under `mixed` has 128 columns of 7 bits, in rows of half the size.
struct alignas(64) Panel {
  static constexpr int64_t kRows = kBitPadding;
  static constexpr int64_t kRowBytes = 256;
  static constexpr int64_t kMaxColumns = 128;
  // A number of 7 bits is stored with kByteZero added, so that any two of them add up within an unsigned byte.
  static constexpr int kLargestSevenBits = 63, kByteZero = 64;

  static constexpr int64_t columns(Precision precision) { return precision == Precision::mixed ? 128 : 64; }
  static constexpr int64_t count(int64_t rows, int64_t width, Precision precision) {
    return divide_up(rows, kRows) * divide_up(width, columns(precision));
  }

  std::byte values[(kRows + 1) * kRowBytes];  // The last row is zeros.
  float scale[kMaxColumns];
  float sum[kMaxColumns];  // Of each column, before rounding.
};

// Hands out consecutive pieces of memory.
class BumpAllocator {
 public:
  explicit BumpAllocator(std::byte* start = nullptr) : start_(start) {}

  template <typename T>
  T* take(int64_t count) {
    std::byte* piece = start_ == nullptr ? nullptr : start_ + used_;
    used_ += round_up(count * static_cast<int64_t>(sizeof(T)), 64);
    return reinterpret_cast<T*>(piece);
  }

  int64_t used() const { return used_; }

 private:
  std::byte* start_;
  int64_t used_ = 0;
};

// The right side of a product with counts: a matrix as bytes, with a scale for each column.
struct ByteMatrix {
  ByteMatrix(BumpAllocator& allocator, int64_t rows, int64_t columns)
      : values(allocator.take<int8_t>(rows * columns)), scales(allocator.take<float>(columns)) {}

  static int64_t bytes(int64_t rows, int64_t columns) {
    BumpAllocator allocator;
    [[maybe_unused]] const ByteMatrix measured(allocator, rows, columns);
    return allocator.used();
  }

  int8_t* values;
  float* scales;
};

// The part of an operation's scratch that its threads share. Each thread's own part follows it, unless it fits
// kResidentScratchBytes.
template <typename Operation>
struct SharedScratch {
  SharedScratch(BumpAllocator&, const Operation&, Precision) {}
};

template <typename Operation>
struct ThreadScratch {
  ThreadScratch(BumpAllocator&, const Operation&) {}
};

// For a product whose left side is spikes, `depth` to a row. Bits are summed event by event; any other type goes
// through a dense product, which needs only the tile.
struct SpikeProductScratch {
  static constexpr int64_t kGroupRows = 64;
  static constexpr int64_t kListStep = 4;  // A list is padded to a multiple of this, with a panel's row of zeros.
  // So many time steps may be listed as the spikes that they all have, and then the rest of each.
  static constexpr int64_t kSharingRows = 4;

  SpikeProductScratch(BumpAllocator& allocator, DType type, int64_t depth) {
    if (type != DType::bit) {
      tile = allocator.take<float>(kTileRows * kTileColumns);
      return;
    }
    // A shared list takes its entries from the others, so it adds only its padding.
    const int64_t runs = divide_up(depth, Panel::kRows), shared = kTileRows / kSharingRows;
    lists = allocator.take<uint8_t>((kTileRows * Panel::kRows + shared * kListStep) * runs + 64 + kListStep);
    counts = allocator.take<uint8_t>((kTileRows + shared) * runs);
    sums = allocator.take<float>(kTileRows * Panel::kMaxColumns);
    finished = allocator.take<float>(kGroupRows * Panel::kMaxColumns);
  }

  float* tile = nullptr;
  uint8_t* lists = nullptr;   // For each panel's worth of depth, then each row: where it fired.
  uint8_t* counts = nullptr;  // The length of each list.
  float* sums = nullptr;
  float* finished = nullptr;
};

template <typename Operation>
  requires std::same_as<Operation, op::Linear> || std::same_as<Operation, op::LinearFire>
struct ThreadScratch<Operation> : SpikeProductScratch {
  ThreadScratch(BumpAllocator& allocator, const Operation& op)
      : SpikeProductScratch(allocator, op.input.type, op.input.columns) {}
};

// The rows that a weight gradient takes at a time.
constexpr int64_t gradient_rows(const op::WeightGradient& op) { return std::min<int64_t>(op.input.rows, 1024); }

template <>
struct SharedScratch<op::WeightGradient> {
  SharedScratch(BumpAllocator& allocator, const op::WeightGradient& op, Precision precision)
      : bytes(allocator, gradient_rows(op), op.in_bytes ? op.output_gradient.columns : 0) {
    if (op.input.type != DType::bit) return;
    fired = allocator.take<uint8_t>(op.input.row_bytes() * round_up(gradient_rows(op), Panel::kRows));
    panels = allocator.take<Panel>(Panel::count(gradient_rows(op), op.output_gradient.columns, precision));
  }

  ByteMatrix bytes;          // For counts: the output's gradient.
  uint8_t* fired = nullptr;  // For bits: the input, transposed,
  Panel* panels = nullptr;   // and the output's gradient.
};

template <>
struct ThreadScratch<op::WeightGradient> : SpikeProductScratch {
  ThreadScratch(BumpAllocator& allocator, const op::WeightGradient& op)
      : SpikeProductScratch(allocator, op.input.type, gradient_rows(op)) {}
};

template <>
struct ThreadScratch<op::Product> {
  ThreadScratch(BumpAllocator& allocator, const op::Product&) : tile(allocator.take<float>(kTileRows * kTileColumns)) {}

  float* tile;
};

template <>
struct ThreadScratch<op::InputGradient> {
  ThreadScratch(BumpAllocator& allocator, const op::InputGradient& op)
      : tile(allocator.take<float>(kTileRows * kTileColumns)),
        bytes(allocator.take<int8_t>(op.weight_scales ? kTileRows * op.weights.columns : 0)),
        scales(allocator.take<float>(kTileRows)) {}

  float* tile;
  int8_t* bytes;  // The tile's rows of the gradient, quantized.
  float* scales;
};

template <>
struct ThreadScratch<op::Encode> {
  ThreadScratch(BumpAllocator& allocator, const op::Encode& op)
      : current(allocator.take<float>(op.neurons.time_steps * op.x.columns)),
        spikes(allocator.take<uint8_t>(op.neurons.time_steps * op.neurons.spikes.row_bytes())),
        previous(allocator.take<uint8_t>(op.neurons.time_steps * op.neurons.spikes.row_bytes())) {}

  float* current;
  uint8_t* spikes;
  uint8_t* previous;
};

template <>
struct ThreadScratch<op::EncodeBackward> {
  ThreadScratch(BumpAllocator& allocator, const op::EncodeBackward& op)
      : gradient(allocator.take<float>(op.neurons.time_steps * op.spike_gradient.columns)) {}

  float* gradient;
};

template <>
struct ThreadScratch<op::Trace> {
  ThreadScratch(BumpAllocator& allocator, const op::Trace& op)
      : trace(allocator.take<float>(op.time_steps * op.values.columns)) {}

  float* trace;
};

template <>
struct ThreadScratch<op::Readout> {
  ThreadScratch(BumpAllocator& allocator, const op::Readout& op) : mixed(allocator.take<float>(op.x.columns)) {}

  float* mixed;
};

template <>
struct SharedScratch<op::EmbedBackward> {
  SharedScratch(BumpAllocator& allocator, const op::EmbedBackward& op, Precision)
      : dots(allocator.take<float>(op.readout_gradient.rows)) {}

  float* dots;
};

// One head of one window at one time step. Keys and channels are padded with zeros to whole vectors.
struct HeadScratch {
  static constexpr int64_t kQueries = 16;  // Taken together.

  HeadScratch(BumpAllocator& allocator, const Tensor& qkv, const op::Heads& heads)
      : head_size(qkv.columns / 3 / heads.count),
        channels(round_up(head_size, kMaxLanes)),
        words(divide_up(head_size, 32)),
        keys(round_up(heads.seq_len, kMaxLanes) + kMaxLanes),  // The extra vector spreads rows over the cache's sets.
        query_words(allocator.take<uint32_t>(kQueries * words)),
        key_words(allocator.take<uint32_t>(words * keys)),
        values(allocator.take<float>(keys * channels)),
        weights(allocator.take<float>(kQueries * keys)),
        result(allocator.take<float>(kQueries * channels)),
        keys_by_channel(allocator.take<float>(qkv.type == DType::bit ? 0 : channels * keys)),
        query_numbers(allocator.take<float>(qkv.type == DType::bit ? 0 : kQueries * channels)) {}

  int64_t head_size, channels, words, keys;
  uint32_t* query_words;  // (queries, words)
  uint32_t* key_words;    // (words, keys)
  float* values;          // (keys, channels); backward, (channels, keys).
  float* weights;         // (queries, keys)
  float* result;          // (queries, channels)
  // These take the place of the words where the spikes are not bits.
  float *keys_by_channel, *query_numbers;
};

// The same for attention by events, in tiles of kSide queries by kSide keys. A word is a tile's row of bits.
struct EventHeadScratch {
  static constexpr int64_t kSide = 32;

  EventHeadScratch(BumpAllocator& allocator, const HeadScratch& head, int64_t seq_len)
      : channels(head.channels),
        words(head.words),
        keys(round_up(seq_len, kSide)),
        key_words(allocator.take<uint32_t>(words * keys)),
        value_words(allocator.take<uint32_t>(words * keys)),
        query_words(allocator.take<uint32_t>(words * kSide)),
        picks(allocator.take<uint32_t>(words * keys)),
        weights(allocator.take<float>(keys * kSide)),
        by_query(allocator.take<float>(kSide * channels)),
        by_channel(allocator.take<float>(channels * kSide)) {}

  int64_t channels, words, keys;
  uint32_t *key_words, *value_words, *query_words;  // (words, positions)
  uint32_t* picks;  // For each tile, then each channel: the positions whose value fired, or going back, whose key did.
  float* weights;   // (keys, queries)
  float *by_query, *by_channel;  // (queries, channels), and its transpose.
};

template <>
struct ThreadScratch<op::Attention> : HeadScratch {
  ThreadScratch(BumpAllocator& allocator, const op::Attention& op)
      : ThreadScratch(allocator, BumpAllocator(allocator), op) {}

  // A kernel uses either `events` or the rest, so the two share their room.
  ThreadScratch(BumpAllocator& allocator, BumpAllocator again, const op::Attention& op)
      : HeadScratch(allocator, op.qkv, op.heads), events(again, *this, op.heads.seq_len) {
    if (op.qkv.type == DType::bit && !op.position && again.used() > allocator.used()) allocator = again;
  }

  EventHeadScratch events;
};

struct EventGradientScratch : EventHeadScratch {
  EventGradientScratch(BumpAllocator& allocator, const HeadScratch& head, int64_t seq_len)
      : EventHeadScratch(allocator, head, seq_len),
        query_picks(allocator.take<uint32_t>(words * kSide)),
        weight_gradient(allocator.take<float>(keys * kSide)),
        scores_by_key(allocator.take<float>(kSide * kSide)),
        scores_by_query(allocator.take<float>(kSide * kSide)),
        key_gradient(allocator.take<float>(keys * channels)),
        value_gradient(allocator.take<float>(keys * channels)) {}

  uint32_t* query_picks;
  float* weight_gradient;                  // (keys, queries)
  float *scores_by_key, *scores_by_query;  // One tile of the scores' gradient, and its transpose.
  float* key_gradient;                     // For each tile: (channels, keys).
  float* value_gradient;                   // (keys, channels)
};

template <>
struct ThreadScratch<op::AttentionBackward> : HeadScratch {
  ThreadScratch(BumpAllocator& allocator, const op::AttentionBackward& op)
      : ThreadScratch(allocator, BumpAllocator(allocator), op) {}

  ThreadScratch(BumpAllocator& allocator, BumpAllocator again, const op::AttentionBackward& op)
      : HeadScratch(allocator, op.qkv, op.heads),
        value_words(allocator.take<uint32_t>(words * keys)),
        key_floats(allocator.take<float>(keys * channels)),
        key_gradient(allocator.take<float>(keys * channels)),
        value_gradient(allocator.take<float>(keys * channels)),
        query_floats(allocator.take<float>(kQueries * channels)),
        read_gradient(allocator.take<float>(kQueries * channels)),
        score_gradient(allocator.take<float>(kQueries * keys)),
        events(again, *this, op.heads.seq_len) {
    if (op.qkv.type == DType::bit && again.used() > allocator.used()) allocator = again;
  }

  uint32_t* value_words;
  float *key_floats, *key_gradient, *value_gradient, *query_floats, *read_gradient, *score_gradient;
  EventGradientScratch events;
};

// The loss takes this many tokens at a time, and the vocabulary in tiles of at least kLeastLossRows. Each chunk passes
// over the whole head and its gradient, so a wide model's are longer.
inline constexpr int64_t kMostLossTokens = 512;
constexpr int64_t loss_tokens(const op::Loss& op) {
  return std::min(op.hidden.rows, op.hidden.columns > 512 ? kMostLossTokens : kTileColumns);
}
constexpr int64_t loss_pitch(const op::Loss& op) { return round_up(loss_tokens(op), kMaxLanes); }
inline constexpr int64_t kLeastLossRows = 64;
// Where the logits are made from bf16, their gradient is multiplied as bytes. This is `count` there, and else zero.
constexpr int64_t if_bytes(const op::Loss& op, int64_t count) {
  return op.hidden_gradient && op.hidden.type == DType::half ? count : 0;
}

template <>
struct SharedScratch<op::Loss> {
  SharedScratch(BumpAllocator& allocator, const op::Loss& op, Precision)
      : pitch(loss_pitch(op)),
        exponentials(allocator.take<std::byte>(
            op.hidden_gradient ? Tensor{0, op.weights.rows, pitch, op.hidden.type}.bytes() : 0)),
        maxima(allocator.take<float>(divide_up(op.weights.rows, kLeastLossRows) * pitch)),
        sums(allocator.take<float>(divide_up(op.weights.rows, kLeastLossRows) * pitch)),
        targets(allocator.take<int32_t>(pitch)),
        target_logits(allocator.take<float>(pitch)),
        log_sums(allocator.take<float>(pitch)),
        hidden(allocator, loss_tokens(op), if_bytes(op, op.hidden.columns)) {}

  int64_t pitch;
  std::byte* exponentials;  // Operand (vocabulary, tokens), less each tile's maximum. Targets are left out.
  float *maxima, *sums;     // (tiles, tokens)
  int32_t* targets;
  float *target_logits, *log_sums;
  ByteMatrix hidden;
};

template <>
struct ThreadScratch<op::Loss> {
  ThreadScratch(BumpAllocator& allocator, const op::Loss& op)
      : logits(allocator.take<float>(kTileRows * std::max(loss_pitch(op), kTileColumns))),
        hidden_gradient(allocator.take<float>(op.hidden_gradient ? loss_tokens(op) * op.hidden.columns : 0)),
        by_word(allocator.take<uint8_t>(if_bytes(op, kTileRows * loss_pitch(op)))),
        by_token(allocator.take<uint8_t>(if_bytes(op, kTileRows * loss_pitch(op)))),
        weight_bytes(allocator.take<int8_t>(if_bytes(op, kTileRows * kTileColumns))) {}

  float* logits;           // Backward, a product of bytes.
  float* hidden_gradient;  // From this thread's tiles.
  uint8_t *by_word, *by_token;
  int8_t* weight_bytes;
};

inline constexpr int64_t kStripColumns = 16;

template <typename Operation>
  requires std::same_as<Operation, op::Expand> || std::same_as<Operation, op::Gather>
struct ThreadScratch<Operation> {
  ThreadScratch(BumpAllocator& allocator, const Operation& op)
      : strip(allocator.take<float>(op.dense.rows * kStripColumns)) {}

  float* strip;
};

template <typename Operation>
  requires std::same_as<Operation, op::GradientNorm> || std::same_as<Operation, op::Momentum>
struct ThreadScratch<Operation> {
  ThreadScratch(BumpAllocator& allocator, const Operation&) : squares(allocator.take<double>(1)) {}

  double* squares;
};

struct ScratchSizes {
  int64_t shared;
  int64_t own;  // Zero where it lives in the workspace.
};

template <typename Operation>
ScratchSizes scratch_sizes(const Operation& op, Precision precision) {
  BumpAllocator shared, own;
  [[maybe_unused]] const SharedScratch<Operation> first(shared, op, precision);
  [[maybe_unused]] const ThreadScratch<Operation> second(own, op);
  return {shared.used(), own.used() > kResidentScratchBytes ? own.used() : 0};
}

}  // namespace spikefit::cpu
