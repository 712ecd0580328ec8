#include "backend/cpu/tilings.h"

#include <iterator>

#include "backend/cpu/integer_products.h"

namespace spikefit::cpu {
namespace {

using Shapes = std::vector<ProductShape>;

Shapes shapes_of(const TiledProduct& product) {
  Shapes shapes;
  for (const int64_t m : product.rows.lengths()) {
    for (const int64_t n : product.columns.lengths()) shapes.push_back(product.shape(m, n));
  }
  return shapes;
}

template <typename Operation>
Shapes shapes_of(const Operation& /*op*/, int /*threads*/) {
  return {};
}

template <typename Operation>
  requires std::same_as<Operation, op::Linear> || std::same_as<Operation, op::LinearFire>
Shapes shapes_of(const Operation& op, int threads) {
  return op.input.type == DType::bit ? Shapes{} : shapes_of(forward_tiling(op.input, op.matrix.bias.columns, threads));
}

Shapes shapes_of(const op::WeightGradient& op, int threads) {
  if (op.input.type == DType::bit) return {};
  Shapes shapes = shapes_of(tiling_of(op, gradient_rows(op), threads));
  if (const int64_t rest = op.input.rows % gradient_rows(op); rest > 0) {
    std::ranges::copy(shapes_of(tiling_of(op, rest, threads)), std::back_inserter(shapes));
  }
  return shapes;
}

Shapes shapes_of(const op::Product& op, int threads) { return shapes_of(tiling_of(op, threads)); }

Shapes shapes_of(const op::InputGradient& op, int threads) { return shapes_of(tiling_of(op, threads)); }

Shapes shapes_of(const op::Loss& op, int threads) {
  const LossTiling tiling(op, threads);
  Shapes shapes;
  for (const int64_t tokens : tiling.chunks.lengths()) {
    for (const int64_t words : tiling.words.lengths()) {
      if (!tiling.own_logits) shapes.push_back(tiling.logits(words, tokens));
      if (!op.hidden_gradient) continue;
      for (const int64_t channels : tiling.channels.lengths()) {
        shapes.push_back(tiling.weight_gradient(words, tokens, channels));
        shapes.push_back(tiling.hidden_gradient(words, tokens, channels));
      }
    }
  }
  return shapes;
}

// Threads share out the rows where there are enough of them, and else the columns.
TiledProduct tile(int64_t rows, int64_t columns, int64_t depth, DType input, Strides a, Strides b, Rounding rounding,
                  int threads) {
  const bool by_row = rows >= kMaxLanes * threads;
  return {{rows, 1, kTileRows, by_row ? threads : 1},
          {columns, 64, kTileColumns, by_row ? 1 : threads},
          depth,
          input,
          a,
          b,
          input == DType::i8,
          rounding};
}

// A smaller head is too little of a step for rounding its logits to pay.
constexpr int64_t kLeastRoundedVocabulary = 1024;

}  // namespace

TiledProduct forward_tiling(const Tensor& input, int64_t outputs, int threads) {
  const Rounding rounding = input.rows < kLeastPackedRows ? Rounding::none : Rounding::shorts;
  return tile(input.rows, outputs, input.columns, input.type, {input.columns, 1}, {outputs, 1}, rounding, threads);
}

TiledProduct tiling_of(const op::WeightGradient& op, int64_t rows, int threads) {
  const int64_t inputs = op.input.columns, outputs = op.output_gradient.columns;
  return tile(inputs, outputs, rows, op.input.type, {1, inputs}, {outputs, 1}, Rounding::bytes, threads);
}

TiledProduct tiling_of(const op::Product& op, int threads) {
  const auto strides = [](const Tensor& side, bool transposed) {
    return transposed ? Strides{1, side.columns} : Strides{side.columns, 1};
  };
  return tile(op.output.rows, op.output.columns, op.transpose_a ? op.a.rows : op.a.columns, op.a.type,
              strides(op.a, op.transpose_a), strides(op.b, op.transpose_b), Rounding::shorts, threads);
}

int64_t repeats_of(const op::InputGradient& op) {
  return op.same_in_time && op.weights.type == DType::f32 ? op.neurons.time_steps : 1;
}

TiledProduct tiling_of(const op::InputGradient& op, int threads) {
  const int64_t outputs = op.weights.columns, repeats = repeats_of(op), inputs = op.weights.rows;
  // Rows that are far apart share a few of the cache's sets, so a wider result's tiles are made in scratch.
  const bool in_place = op.weights.type == DType::f32 && repeats == 1 && inputs <= 2 * kTileColumns;
  return {.rows = {op.input_gradient.rows / repeats, op.neurons.time_steps / repeats, kTileRows, threads},
          .columns = {inputs, 64, kTileColumns},
          .depth = outputs,
          .input = op.weights.type,
          .a = {outputs * repeats, 1},
          .b = {1, outputs},
          .rounding = Rounding::bytes,
          .result_pitch = in_place ? inputs : 0};
}

LossTiling::LossTiling(const op::Loss& op, int threads)
    : operand(op.hidden.type),
      logit_rounding(op.hidden_gradient && op.weights.rows >= kLeastRoundedVocabulary ? Rounding::shorts
                                                                                      : Rounding::none),
      own_logits(has_only_avx2() && op.weights.rows < kLeastRoundedVocabulary),
      pitch(loss_pitch(op)),
      chunks(op.hidden.rows, kMaxLanes, pitch),
      words(op.weights.rows, kLeastLossRows, kTileRows, threads),
      channels(op.hidden.columns, 64, operand == DType::f32 ? 2 * kTileColumns : kTileColumns) {}

ProductShape LossTiling::logits(int64_t word_count, int64_t token_count) const {
  const int64_t d = channels.total;
  return {word_count, token_count, d, operand, {d, 1}, {1, d}, {pitch, 1}, false, false, logit_rounding};
}

ProductShape LossTiling::weight_gradient(int64_t word_count, int64_t token_count, int64_t channel_count) const {
  const Strides whole{channels.total, 1}, tile{channels.size, 1};
  if (operand == DType::f32)
    return {word_count, channel_count, token_count, DType::f32, {pitch, 1},
            whole,      whole,         true,        false,      Rounding::shares};
  return {word_count, channel_count, token_count, DType::i8, {pitch, 1}, whole, tile, false, true};
}

ProductShape LossTiling::hidden_gradient(int64_t word_count, int64_t token_count, int64_t channel_count) const {
  const Strides whole{channels.total, 1}, tile{channels.size, 1};
  if (operand == DType::f32)
    return {token_count, channel_count, word_count, DType::f32, {1, pitch},
            whole,       whole,         true,       false,      Rounding::shares};
  return {token_count, channel_count, word_count, DType::i8, {1, pitch}, tile, tile, false, true};
}

std::vector<ProductShape> product_shapes(const Op& op, int threads) {
  return std::visit([&](const auto& typed) { return shapes_of(typed, threads); }, op);
}

}  // namespace spikefit::cpu
