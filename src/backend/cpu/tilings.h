#pragma once

// How operations cut their dense products into tiles. A kernel runs these tiles, and product_shapes() lists them, so
// that oneDNN's code for each is made before the first step.

#include <array>
#include <vector>

#include "backend/cpu/products.h"
#include "backend/layout/cpu.h"

namespace spikefit::cpu {

// The size of equal tiles that cover `total`. It is a multiple of `unit` and at most `most`, and is chosen so that each
// of `parts` threads gets as many tiles.
constexpr int64_t tile_size(int64_t total, int64_t unit, int64_t most, int64_t parts) {
  const int64_t units = divide_up(total, unit);
  return unit * divide_up(units, round_up(divide_up(units, most / unit), parts));
}

// One side of a matrix, cut into tiles. The last may be shorter.
struct Tiles {
  constexpr Tiles(int64_t whole, int64_t unit, int64_t most, int64_t parts = 1)
      : total(whole), size(tile_size(whole, unit, most, parts)), count(divide_up(whole, size)) {}

  constexpr int64_t first(int64_t tile) const { return tile * size; }
  constexpr int64_t length(int64_t tile) const { return std::min(size, total - first(tile)); }
  // Every length that occurs.
  constexpr std::array<int64_t, 2> lengths() const { return {length(0), length(count - 1)}; }

  int64_t total, size, count;
};

// a · b, made one tile at a time in scratch, whose rows are `columns.size` floats apart.
struct TiledProduct {
  Tiles rows, columns;
  int64_t depth;
  DType input;
  Strides a, b;
  bool unsigned_a = false;
  Rounding rounding = Rounding::none;
  int64_t result_pitch = 0;  // If not zero, tiles are made in the result itself, whose rows are this far apart.

  int64_t tiles() const { return rows.count * columns.count; }
  ProductShape shape(int64_t m, int64_t n) const {
    return {m, n, depth, input, a, b, {result_pitch > 0 ? result_pitch : columns.size, 1}, false, unsigned_a, rounding};
  }
};

// input · matrix, where the input is not bits.
TiledProduct forward_tiling(const Tensor& input, int64_t outputs, int threads);
// For `rows` rows of an input that is not bits.
TiledProduct tiling_of(const op::WeightGradient& op, int64_t rows, int threads);
// How many rows of the gradient each row of its product stands for.
int64_t repeats_of(const op::InputGradient& op);
TiledProduct tiling_of(const op::InputGradient& op, int threads);
TiledProduct tiling_of(const op::Product& op, int threads);

// The loss takes chunks of tokens, tiles of the vocabulary's words and, going back, tiles of channels.
struct LossTiling {
  LossTiling(const op::Loss& op, int threads);

  // (words, tokens), with rows `pitch` apart.
  ProductShape logits(int64_t word_count, int64_t token_count) const;
  // In floats, these two add to the gradient itself. In bytes they write a tile, whose rows are `channels.size` apart.
  ProductShape weight_gradient(int64_t word_count, int64_t token_count, int64_t channel_count) const;
  ProductShape hidden_gradient(int64_t word_count, int64_t token_count, int64_t channel_count) const;

  DType operand;
  Rounding logit_rounding;
  // The kernel makes the logits itself. With only AVX2 they would be a small model's one product on oneDNN, whose code
  // takes a tenth of such a run's memory.
  bool own_logits;
  int64_t pitch;
  Tiles chunks, words, channels;
};

// Every dense product that the operation's kernel asks for on this many threads. Some may be listed twice.
std::vector<ProductShape> product_shapes(const Op& op, int threads);

}  // namespace spikefit::cpu
