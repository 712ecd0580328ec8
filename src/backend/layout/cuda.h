#pragma once

// The scratch that each operation needs on `cuda`. The plan and the kernels both read it here.

#include <algorithm>

#include "backend/ops.h"

namespace spikefit::cuda {

inline constexpr int64_t kMiB = 1 << 20;
inline constexpr int64_t kWorkspaceBytes = 32 * kMiB;

// One or two matrices that an operation fills for a chunk of its rows at a time, so that scratch stops growing.
struct Staging {
  Tensor first;   // With all the rows.
  Tensor second;  // Likewise, or absent.
  int64_t budget = 128 * kMiB;
  int64_t least_rows = 128;  // Whatever the budget says. At least one token's time steps.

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

// Tensor cores read rows fastest that start on 128 bytes.
constexpr Tensor padded(int64_t rows, int64_t columns, DType type) { return {0, rows, round_up(columns, 64), type}; }

// Spikes as numbers.
constexpr Staging unpacking(const Tensor& spikes, DType operand) {
  return {padded(spikes.rows, spikes.columns, operand)};
}

// Spikes as numbers, and the currents.
constexpr Staging staging(const op::LinearFire& op) {
  return {padded(op.input.rows, op.input.columns, op.matrix.operand.type),
          padded(op.input.rows, op.matrix.operand.columns, DType::f32)};
}

// The logits, and their gradients. Each chunk reads and writes the whole weight gradient, so chunks are large.
constexpr Staging staging(const op::Loss& op) {
  return {padded(op.hidden.rows, op.weights.rows, DType::f32),
          padded(op.hidden_gradient ? op.hidden.rows : 0, op.weights.rows, op.hidden.type), 256 * kMiB};
}

// Each token's gradient; and its id and its term of the mix's gradient. A chunk's tokens are compared pairwise.
constexpr Staging staging(const op::EmbedBackward& op) {
  const int64_t tokens = op.readout_gradient.rows;
  return {padded(tokens, op.table.columns, DType::f32), {0, tokens, 2, DType::i32}, 0, 2048};
}

// Column sums are taken for each band of rows first.
constexpr Staging bands(const Tensor& summed) {
  const int64_t count = std::min<int64_t>(256, divide_up(summed.rows, 64));
  return {padded(count, summed.columns, DType::f32), {}, 4 * kMiB, 1};
}

// A trace is taken in stretches of this many tokens, side by side.
inline constexpr int64_t kTraceStretch = 64;

// The gradient's squares are summed in up to this many parts.
inline constexpr int64_t kNormParts = 1024;

// A float for each row and head: a softmax's log-sum, or the weighted mean of its gradient.
constexpr int64_t head_statistics_bytes(int64_t rows, int64_t heads) { return Tensor{0, rows, heads}.bytes(); }

}  // namespace spikefit::cuda
