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

// Each thread's part of the workspace is oneDNN's, then room for a kernel's own scratch. Scratch that fits there stays
// at one address from kernel to kernel, and so in that core's cache.
inline constexpr int64_t kLibraryBytes = int64_t{1} << 20;
inline constexpr int64_t kHomeBytes = int64_t{1} << 19;
inline constexpr int64_t kWorkspacePerThread = kLibraryBytes + kHomeBytes;

// Whether dense products run in bf16 here.
bool has_bf16();
// Whether it sums products of bytes exactly, and faster than those of wider numbers.
bool has_int8();

// A piece of a matrix that stays in the first-level cache while rows of it are summed. Under `mixed` it holds 128
// columns of int16, each scaled so that no sum of its rows can overflow: such a sum is exact. Under `fp32` it holds
// 64 columns of floats.
struct alignas(64) Panel {
  static constexpr int64_t kRows = kBitPadding;
  static constexpr int64_t kRowBytes = 256;
  static constexpr int64_t kMaxColumns = 128;

  static constexpr int64_t columns(Precision precision) { return precision == Precision::mixed ? 128 : 64; }
  static constexpr int64_t count(int64_t rows, int64_t width, Precision precision) {
    return divide_up(rows, kRows) * divide_up(width, columns(precision));
  }

  std::byte values[(kRows + 1) * kRowBytes];  // The last row is zeros.
  float scale[kMaxColumns];
  float sum[kMaxColumns];  // Of each column, before rounding.
};

// Hands out consecutive pieces of memory.
class Carver {
 public:
  explicit Carver(std::byte* start = nullptr) : start_(start) {}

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

// The part of an operation's scratch that its threads share. Each thread's own part follows it, unless it fits
// kHomeBytes.
template <typename Operation>
struct Shared {
  Shared(Carver&, const Operation&, Precision) {}
};

template <typename Operation>
struct Own {
  Own(Carver&, const Operation&) {}
};

// For a product whose left side is spikes, `depth` to a row.
struct EventScratch {
  static constexpr int64_t kGroupRows = 64;
  static constexpr int64_t kListStep = 4;  // A list is padded to a multiple of this, with a panel's row of zeros.

  EventScratch(Carver& carver, int64_t depth)
      : lists(carver.take<uint8_t>(kTileRows * round_up(depth, Panel::kRows) + 64 + kListStep)),
        counts(carver.take<uint8_t>(kTileRows * divide_up(depth, Panel::kRows))),
        sums(carver.take<float>(kTileRows * Panel::kMaxColumns)),
        finished(carver.take<float>(kGroupRows * Panel::kMaxColumns)) {}

  uint8_t* lists;   // For each panel's worth of depth, then each row: where it fired.
  uint8_t* counts;  // The length of each list.
  float* sums;
  float* finished;
};

template <>
struct Own<op::Linear> : EventScratch {
  Own(Carver& carver, const op::Linear& op) : EventScratch(carver, op.input.columns) {}
};

template <>
struct Own<op::LinearFire> : EventScratch {
  Own(Carver& carver, const op::LinearFire& op) : EventScratch(carver, op.input.columns) {}
};

// A weight gradient takes this many rows at a time.
constexpr int64_t gradient_rows(const op::WeightGradient& op) { return std::min<int64_t>(op.input.rows, 1024); }

template <>
struct Shared<op::WeightGradient> {
  Shared(Carver& carver, const op::WeightGradient& op, Precision precision)
      : fired(carver.take<uint8_t>(op.input.row_bytes() * round_up(gradient_rows(op), Panel::kRows))),
        panels(carver.take<Panel>(Panel::count(gradient_rows(op), op.output_gradient.columns, precision))) {}

  uint8_t* fired;  // The input's bits, transposed.
  Panel* panels;
};

template <>
struct Own<op::WeightGradient> : EventScratch {
  Own(Carver& carver, const op::WeightGradient& op) : EventScratch(carver, gradient_rows(op)) {}
};

template <>
struct Own<op::InputGradient> {
  Own(Carver& carver, const op::InputGradient& op)
      : tile(carver.take<float>(kTileRows * kTileColumns)),
        bytes(carver.take<int8_t>(op.weight_scales ? kTileRows * op.weights.columns : 0)),
        scales(carver.take<float>(kTileRows)) {}

  float* tile;
  int8_t* bytes;  // The tile's rows of the gradient, quantized.
  float* scales;
};

template <>
struct Own<op::Encode> {
  Own(Carver& carver, const op::Encode& op)
      : current(carver.take<float>(op.neurons.time_steps * op.x.columns)),
        spikes(carver.take<uint8_t>(op.neurons.time_steps * op.neurons.spikes.row_bytes())),
        previous(carver.take<uint8_t>(op.neurons.time_steps * op.neurons.spikes.row_bytes())) {}

  float* current;
  uint8_t* spikes;
  uint8_t* previous;
};

template <>
struct Own<op::EncodeBackward> {
  Own(Carver& carver, const op::EncodeBackward& op)
      : gradient(carver.take<float>(op.neurons.time_steps * op.spike_gradient.columns)) {}

  float* gradient;
};

template <>
struct Own<op::Trace> {
  Own(Carver& carver, const op::Trace& op) : trace(carver.take<float>(op.time_steps * op.values.columns)) {}

  float* trace;
};

template <>
struct Own<op::Readout> {
  Own(Carver& carver, const op::Readout& op) : mixed(carver.take<float>(op.x.columns)) {}

  float* mixed;
};

template <>
struct Shared<op::EmbedBackward> {
  Shared(Carver& carver, const op::EmbedBackward& op, Precision) : dots(carver.take<float>(op.readout_gradient.rows)) {}

  float* dots;
};

// One head of one window at one time step. Keys and channels are padded with zeros to whole vectors.
struct HeadScratch {
  static constexpr int64_t kQueries = 16;  // Taken together.

  HeadScratch(Carver& carver, const Tensor& qkv, const op::Heads& heads)
      : head_size(qkv.columns / 3 / heads.count),
        channels(round_up(head_size, kMaxLanes)),
        words(divide_up(head_size, 32)),
        keys(round_up(heads.seq_len, kMaxLanes) + kMaxLanes),  // The extra vector spreads rows over the cache's sets.
        query_words(carver.take<uint32_t>(kQueries * words)),
        key_words(carver.take<uint32_t>(words * keys)),
        values(carver.take<float>(keys * channels)),
        weights(carver.take<float>(kQueries * keys)),
        result(carver.take<float>(kQueries * channels)) {}

  int64_t head_size, channels, words, keys;
  uint32_t* query_words;  // (queries, words)
  uint32_t* key_words;    // (words, keys)
  float* values;          // (keys, channels); backward, (channels, keys).
  float* weights;         // (queries, keys)
  float* result;          // (queries, channels)
};

template <>
struct Own<op::Attention> : HeadScratch {
  Own(Carver& carver, const op::Attention& op) : HeadScratch(carver, op.qkv, op.heads) {}
};

template <>
struct Own<op::AttentionBackward> : HeadScratch {
  Own(Carver& carver, const op::AttentionBackward& op)
      : HeadScratch(carver, op.qkv, op.heads),
        value_words(carver.take<uint32_t>(words * keys)),
        key_floats(carver.take<float>(keys * channels)),
        key_gradient(carver.take<float>(keys * channels)),
        value_gradient(carver.take<float>(keys * channels)),
        query_floats(carver.take<float>(kQueries * channels)),
        read_gradient(carver.take<float>(kQueries * channels)),
        score_gradient(carver.take<float>(kQueries * keys)) {}

  uint32_t* value_words;
  float *key_floats, *key_gradient, *value_gradient, *query_floats, *read_gradient, *score_gradient;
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
struct Shared<op::Loss> {
  Shared(Carver& carver, const op::Loss& op, Precision)
      : pitch(loss_pitch(op)),
        exponentials(
            carver.take<std::byte>(op.hidden_gradient ? Tensor{0, op.weights.rows, pitch, op.hidden.type}.bytes() : 0)),
        maxima(carver.take<float>(divide_up(op.weights.rows, kLeastLossRows) * pitch)),
        sums(carver.take<float>(divide_up(op.weights.rows, kLeastLossRows) * pitch)),
        targets(carver.take<int32_t>(pitch)),
        target_logits(carver.take<float>(pitch)),
        log_sums(carver.take<float>(pitch)),
        hidden_bytes(carver.take<int8_t>(if_bytes(op, loss_tokens(op) * op.hidden.columns))),
        hidden_scales(carver.take<float>(if_bytes(op, op.hidden.columns))) {}

  int64_t pitch;
  std::byte* exponentials;  // Operand (vocabulary, tokens), less each tile's maximum. Targets are left out.
  float *maxima, *sums;     // (tiles, tokens)
  int32_t* targets;
  float *target_logits, *log_sums;
  int8_t* hidden_bytes;
  float* hidden_scales;
};

template <>
struct Own<op::Loss> {
  Own(Carver& carver, const op::Loss& op)
      : logits(carver.take<float>(kTileRows * std::max(loss_pitch(op), kTileColumns))),
        hidden_gradient(carver.take<float>(op.hidden_gradient ? loss_tokens(op) * op.hidden.columns : 0)),
        by_word(carver.take<uint8_t>(if_bytes(op, kTileRows * loss_pitch(op)))),
        by_token(carver.take<uint8_t>(if_bytes(op, kTileRows * loss_pitch(op)))),
        weight_bytes(carver.take<int8_t>(if_bytes(op, kTileRows * kTileColumns))) {}

  float* logits;           // Backward, a product of bytes.
  float* hidden_gradient;  // From this thread's tiles.
  uint8_t *by_word, *by_token;
  int8_t* weight_bytes;
};

inline constexpr int64_t kStripColumns = 16;

template <typename Operation>
  requires std::same_as<Operation, op::Expand> || std::same_as<Operation, op::Gather>
struct Own<Operation> {
  Own(Carver& carver, const Operation& op) : strip(carver.take<float>(op.dense.rows * kStripColumns)) {}

  float* strip;
};

template <>
struct Own<op::GradientNorm> {
  Own(Carver& carver, const op::GradientNorm&) : squares(carver.take<double>(1)) {}

  double* squares;
};

struct ScratchSizes {
  int64_t shared;
  int64_t own;  // Zero where it lives in the workspace.
};

template <typename Operation>
ScratchSizes scratch_sizes(const Operation& op, Precision precision) {
  Carver shared, own;
  [[maybe_unused]] const Shared<Operation> first(shared, op, precision);
  [[maybe_unused]] const Own<Operation> second(own, op);
  return {shared.used(), own.used() > kHomeBytes ? own.used() : 0};
}

}  // namespace spikefit::cpu
