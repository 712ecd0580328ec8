#pragma once

// The scratch that each operation needs on `cuda`. The plan and the kernels both read it here.

#include <algorithm>

#include "backend/ops.h"

namespace spikefit::cuda {

inline constexpr int64_t kMiB = 1 << 20;
inline constexpr int64_t kWorkspaceBytes = 32 * kMiB;

// One or two matrices that an operation fills for a chunk of its rows at a time, so that scratch stops growing.
struct Staging {
  Tensor first;   // Its shape, with all the rows.
  Tensor second;  // Likewise, or absent.
  int64_t budget = 128 * kMiB;
  int64_t least_rows = 128;  // It has these even past its budget. They cover one token's time steps.

  constexpr int64_t row_bytes() const { return first.row_bytes() + (second ? second.row_bytes() : 0); }

  constexpr int64_t bytes() const {
    const int64_t most = std::max(budget, least_rows * row_bytes());
    return first.rows > most / row_bytes() ? most : first.rows * row_bytes();
  }

  // The matrices placed in `scratch`, with as many rows as it holds.
  constexpr Staging in(const Tensor& scratch) const {
    const int64_t rows = std::min(first.rows, scratch.bytes() / row_bytes());
    const Tensor placed{scratch.offset, rows, first.columns, first.type};
    return {placed, {placed.offset + placed.bytes(), second ? rows : 0, second.columns, second.type}};
  }
};

// Tensor cores are fastest on rows that start at multiples of 128 bytes.
constexpr Tensor padded(int64_t rows, int64_t columns, DType type) { return {0, rows, round_up(columns, 64), type}; }

// Whether these spikes are bits or counts. Otherwise they are operands already.
constexpr bool needs_unpacking(const Tensor& spikes) { return spikes.type == DType::bit || spikes.type == DType::i8; }

// The spikes as operands.
constexpr Staging unpacking(const Tensor& spikes, DType operand) {
  return {padded(needs_unpacking(spikes) ? spikes.rows : 0, spikes.columns, operand)};
}

// The currents, and the spikes as operands.
constexpr Staging staging(const op::LinearFire& op) {
  const Tensor& weights = op.matrix.operand;
  return {padded(op.input.rows, weights.columns, weights.type), unpacking(op.input, weights.type).first};
}

inline constexpr int64_t kSoftmaxFloats = 4;

// The logits, and a few floats about each token's softmax. Each chunk reads and writes the whole weight gradient, so
// chunks are large. Logits are operands only where their gradients will replace them.
constexpr Staging staging(const op::Loss& op) {
  return {padded(op.hidden.rows, op.weights.rows, op.hidden_gradient ? op.hidden.type : DType::f32),
          {0, op.hidden.rows, kSoftmaxFloats},
          256 * kMiB};
}

// Each token's gradient; and its id and its term of the mix's gradient. A chunk's tokens are compared pairwise.
constexpr Staging staging(const op::EmbedBackward& op) {
  const int64_t tokens = op.readout_gradient.rows;
  return {padded(tokens, op.table.columns, DType::f32), {0, tokens, 2, DType::i32}, 0, 2048};
}

// A block that sums a band of rows takes this many at a time. cuda/sums.cuh explains bands.
inline constexpr int kBandWarps = 8;

// A row of partial sums for each band. `rows` are dealt to the bands.
constexpr Staging bands(int64_t rows, int64_t columns, int64_t most = 256) {
  return {padded(std::min(most, divide_up(rows, kBandWarps)), columns, DType::f32), {}, 4 * kMiB, 1};
}

// Going back through neurons, whole tokens are dealt to the bands.
constexpr Staging bands(const op::Neurons& neurons, const Tensor& gradient, int64_t most = 256) {
  return bands(gradient.rows / neurons.time_steps, gradient.columns, most);
}

// One block takes all of a band's columns here, so it takes more bands to keep the card busy.
constexpr Staging bands(const op::EncodeBackward& op) { return bands(op.neurons, op.spike_gradient, 1024); }

// These come before the loss's staging, in its scratch.
constexpr int64_t band_bytes_of(const op::Loss& op) {
  return op.hidden_gradient ? bands(op.hidden.rows, op.weights.rows).bytes() : 0;
}

// A trace is taken in stretches of this many tokens, side by side.
inline constexpr int64_t kTraceStretch = 64;

// The squares of a norm are summed in up to this many parts.
inline constexpr int64_t kNormParts = 1024;

// A float for each row and head: a softmax's log-sum, or the weighted mean of its gradient.
constexpr int64_t head_statistics_bytes(int64_t rows, int64_t heads) { return Tensor{0, rows, heads}.bytes(); }

}  // namespace spikefit::cuda
