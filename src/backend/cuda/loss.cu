// The head and the loss, for a chunk of tokens at a time. The logits are stored without their bias, and their gradients
// then take their place.

#include <cfloat>

#include "backend/cuda/operations.h"
#include "backend/cuda/sums.cuh"

namespace spikefit::cuda {
namespace {

// A logit's gradient is stored as this times (probability - target), which fills fp16's range and cannot pass it.
constexpr float kLogitScale = 1 << 14;

// One token's softmax. Its loss comes first, for queue_sum().
struct alignas(16) Softmax {
  float loss;
  float top;     // The largest logit.
  float factor;  // kLogitScale over the sum of exp(logit - top).
  int32_t target;
};
static_assert(sizeof(Softmax) == 4 * kSoftmaxFloats);

__device__ inline float exponential(float value) { return power_of_two(kLog2E * value); }

// The vocabulary's padding reads as minus infinity.
__device__ inline Octet with_bias(const Octet& stored, const Floats& bias, int octet) {
  Octet logits = stored + load(bias, 0, octet);
  if (8 * octet + 8 > bias.columns) {
    for (int i = 0; i < 8; ++i) logits[i] = 8 * octet + i < bias.columns ? logits[i] : -HUGE_VALF;
  }
  return logits;
}

// An item is a token of the chunk.
template <Format F>
struct CrossEntropy {
  using Team = ReducingBlock;
  Tokens tokens;
  int first_token;
  Numbers<F> logits;
  Floats bias;
  Floats softmaxes;
  float* token_losses;  // May be null.

  Items items() const { return {logits.rows}; }
  Cost cost() const { return {bytes_of(logits, bias, softmaxes)}; }

  __device__ void operator()(int row, int /*part*/, BlockReduction& block) const {
    float best = -FLT_MAX;
    float sum = 0;
    Packed<F> ahead = fetch(logits, row, thread_in_block());
    for (int octet = thread_in_block(); octet < bias.octets(); octet += Team::kSize) {
      const Packed<F> now = ahead;
      ahead = fetch(logits, row, octet + Team::kSize);
      const Octet values = with_bias(now.unpack(), bias, octet);
      const float earlier = best;
      for (int i = 0; i < 8; ++i) best = fmaxf(best, values[i]);
      sum *= exponential(earlier - best);
      for (int i = 0; i < 8; ++i) sum += exponential(values[i] - best);
    }
    const float top = block.max(best);
    const float total = block.sum(sum * exponential(best - top));
    if (thread_in_block() > 0) return;
    const int32_t target = tokens.target(first_token + row);
    const float chosen = load(Numbers<F>(logits.part(target, 1)), row, 0)[0] + bias.row<float>(0)[target];
    const float loss = logf(total) + (top - chosen);
    *softmaxes.row<Softmax>(row) = {loss, top, kLogitScale / total, target};
    if (token_losses != nullptr) token_losses[first_token + row] = loss;
  }
};

// An item is a slab of a band of tokens.
template <Format F>
struct LogitGradients {
  using Team = BandBlock;
  Numbers<F> logits;
  Floats bias;
  Floats softmaxes;
  Floats partial;

  Items items() const { return {partial.rows, slabs_of(partial)}; }
  Cost cost() const { return {bytes_of(logits, logits, bias, softmaxes, partial)}; }

  __device__ void operator()(int band, int slab, BandSums& sums) const {
    const Octet added = with_bias({}, bias, slab * kWarp + lane());
    sums.sum(partial, band, slab, logits.rows, [&](int row, int octet) {
      const Softmax softmax = *softmaxes.row<Softmax>(row);
      Octet values = load(logits, row, octet) + added;
      for (int i = 0; i < 8; ++i) {
        const float expected = 8 * octet + i == softmax.target ? kLogitScale : 0;
        values[i] = softmax.factor * exponential(values[i] - softmax.top) - expected;
      }
      store(logits, row, octet, values);
      return values;
    });
  }
};

}  // namespace

void queue(const Context& context, const op::Logits& op, const Tensor& /*scratch*/) {
  context.multiply({.left = {context[op.hidden]},
                    .right = {context[op.weights].slice(0, op.bias.columns), true},
                    .output = context[op.logits]});
  queue_add_bias(context, op.logits, op.bias);
}

void queue(const Context& context, const op::Loss& op, const Tensor& scratch) {
  const int64_t band_bytes = band_bytes_of(op);
  const Tensor band_room = scratch.view(0, 1, band_bytes);
  const Staging room = staging(op).in(scratch.view(band_bytes, 1, scratch.bytes() - band_bytes));
  const View weights = context[op.weights];
  const View bias = context[op.bias];
  const float scale = op.scale / kLogitScale;
  float* token_losses = op.token_losses ? context.at<float>(op.token_losses) : nullptr;
  for_each_chunk(op.hidden.rows, room.first.rows, 1, [&](int64_t first, int64_t tokens) {
    const View hidden = context[op.hidden].slice(first, tokens);
    const View logits = context[room.first].slice(0, tokens).part(0, weights.rows);
    const View softmaxes = context[room.second].slice(0, tokens);
    context.multiply({.left = {hidden}, .right = {weights, true}, .output = logits});
    context.with_format_of(room.first, [&]<Format F>() {
      launch(context,
             CrossEntropy<F>{context[op.windows], static_cast<int>(first), logits, bias, softmaxes, token_losses});
    });
    queue_sum(context, softmaxes, op.scale, context.at<float>(op.loss));
    if (!op.hidden_gradient) return;

    const View partial = place_bands(context, bands(tokens, weights.rows), band_room, weights.rows);
    context.with_operand([&]<Format F>() { launch(context, LogitGradients<F>{logits, bias, softmaxes, partial}); });
    queue_add_bands(context, partial, scale, op.bias_gradient);
    context.multiply({.left = {logits},
                      .right = {weights},
                      .output = context[op.hidden_gradient].slice(first, tokens),
                      .scale = scale});
    context.multiply({.left = {logits, true},
                      .right = {hidden},
                      .output = context[op.weight_gradient],
                      .scale = scale,
                      .addend = context[op.weight_gradient]});
  });
}

}  // namespace spikefit::cuda
