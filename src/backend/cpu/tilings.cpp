#include "backend/cpu/tilings.h"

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

Shapes shapes_of(const auto& /*op*/, int /*threads*/) { return {}; }

Shapes shapes_of(const op::InputGradient& op, int threads) { return shapes_of(tiling_of(op, threads)); }

Shapes shapes_of(const op::Loss& op, int threads) {
  const LossTiling tiling(op, threads);
  Shapes shapes;
  for (const int64_t tokens : tiling.chunks.lengths()) {
    for (const int64_t words : tiling.words.lengths()) {
      shapes.push_back(tiling.logits(words, tokens));
      if (!op.hidden_gradient) continue;
      for (const int64_t channels : tiling.channels.lengths()) {
        shapes.push_back(tiling.weight_gradient(words, tokens, channels));
        shapes.push_back(tiling.hidden_gradient(words, tokens, channels));
      }
    }
  }
  return shapes;
}

}  // namespace

TiledProduct tiling_of(const op::InputGradient& op, int threads) {
  const int64_t outputs = op.weights.columns;
  return {.rows = {op.input_gradient.rows, op.neurons.time_steps, kTileRows, threads},
          .columns = {op.weights.rows, 64, kTileColumns},
          .depth = outputs,
          .input = op.weights.type,
          .a = {outputs, 1},
          .b = {1, outputs}};
}

LossTiling::LossTiling(const op::Loss& op, int threads)
    : operand(op.hidden.type),
      pitch(loss_pitch(op)),
      chunks(op.hidden.rows, kMaxLanes, pitch),
      words(op.weights.rows, kLeastLossRows, kTileRows, threads),
      channels(op.hidden.columns, 64, operand == DType::f32 ? 2 * kTileColumns : kTileColumns) {}

ProductShape LossTiling::logits(int64_t word_count, int64_t token_count) const {
  const int64_t d = channels.total;
  return {word_count, token_count, d, operand, {d, 1}, {1, d}, {pitch, 1}, false};
}

ProductShape LossTiling::weight_gradient(int64_t word_count, int64_t token_count, int64_t channel_count) const {
  const Strides whole{channels.total, 1}, tile{channels.size, 1};
  if (operand == DType::f32)
    return {word_count, channel_count, token_count, DType::f32, {pitch, 1}, whole, whole, true};
  return {word_count, channel_count, token_count, DType::i8, {pitch, 1}, whole, tile, false, true};
}

ProductShape LossTiling::hidden_gradient(int64_t word_count, int64_t token_count, int64_t channel_count) const {
  const Strides whole{channels.total, 1}, tile{channels.size, 1};
  if (operand == DType::f32)
    return {token_count, channel_count, word_count, DType::f32, {1, pitch}, whole, whole, true};
  return {token_count, channel_count, word_count, DType::i8, {1, pitch}, tile, tile, false, true};
}

std::vector<ProductShape> product_shapes(const Op& op, int threads) {
  return std::visit([&](const auto& typed) { return shapes_of(typed, threads); }, op);
}

}  // namespace spikefit::cpu
