#include <cfloat>

#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/sums.h"

namespace spikefit::cuda {
namespace {

// A logit's gradient is stored as this times (probability - target), which fills fp16's range and cannot pass it.
constexpr float kLogitScale = 1 << 14;

// An item is a token of the chunk. Its loss replaces its first logit.
struct CrossEntropy {
  using Team = ReducingBlock;
  Tokens tokens;
  int64_t first_token;
  View logits;
  View gradients;

  __device__ void operator()(int64_t row, BlockReduction& block) const {
    const int32_t target = tokens.target(first_token + row);
    const float chosen = logits.row<float>(row)[target];
    float best = -FLT_MAX;
    float sum = 0;
    for (int64_t octet = thread_in_block(); octet < logits.octets(); octet += Team::kSize) {
      Octet values = load(logits, row, octet);
      const uint32_t inside = columns_below(logits.columns, octet);
      const float earlier = best;
      for (int i = 0; i < 8; ++i) {
        values[i] = (inside >> i & 1) != 0 ? values[i] : -HUGE_VALF;
        best = fmaxf(best, values[i]);
      }
      sum *= expf(earlier - best);
      for (int i = 0; i < 8; ++i) sum += expf(values[i] - best);
    }
    const float top = block.max(best);
    const float total = block.sum(sum * expf(best - top));

    const float factor = kLogitScale / total;
    for (int64_t octet = thread_in_block(); gradients && octet < logits.octets(); octet += Team::kSize) {
      Octet values = load(logits, row, octet);
      for (int i = 0; i < 8; ++i) {
        values[i] = factor * expf(values[i] - top) - (8 * octet + i == target ? kLogitScale : 0);
      }
      store(gradients, row, octet, values);
    }
    // Since the barriers, no other thread has read the first octet.
    if (thread_in_block() == 0) *logits.row<float>(row) = logf(total) + (top - chosen);
  }
};

// cuBLASLt's fast kernels need sizes that are multiples of 8, which 30,522 and 50,257 are not. So the last 9 to 15
// words of such a vocabulary are a product of their own.
template <typename Work>
void for_each_part(int64_t vocabulary, const Work& work) {
  const int64_t body = vocabulary % 8 == 0 || vocabulary < 16 ? vocabulary : vocabulary / 8 * 8 - 8;
  work(0, body);
  if (body < vocabulary) work(body, vocabulary - body);
}

void queue_logits(const Context& context, const View& hidden, const Tensor& weights, const Tensor& bias,
                  const View& logits) {
  for_each_part(weights.rows, [&](int64_t first, int64_t count) {
    context.products->queue({.left = {hidden},
                             .right = {context[weights].slice(first, count), true},
                             .output = logits.part(first, count),
                             .bias = context.at<float>(bias) + first},
                            context.stream);
  });
}

}  // namespace

void queue(const Context& context, const op::Logits& op, const Tensor& /*scratch*/) {
  queue_logits(context, context[op.hidden], op.weights, op.bias, context[op.logits]);
}

void queue(const Context& context, const op::Loss& op, const Tensor& scratch) {
  const Staging room = staging(op).in(scratch);
  const int64_t vocabulary = op.weights.rows;
  const float scale = op.scale / kLogitScale;
  for_each_chunk(op.hidden.rows, room.first.rows, 1, [&](int64_t first_token, int64_t tokens) {
    const View hidden = context[op.hidden].slice(first_token, tokens);
    const View logits = context[room.first].slice(0, tokens).part(0, vocabulary);
    const View gradients = room.second ? context[room.second].slice(0, tokens).part(0, vocabulary) : View{};
    queue_logits(context, hidden, op.weights, op.bias, logits);
    launch(context, tokens, CrossEntropy{context[op.windows], first_token, logits, gradients});
    queue_sum(context, logits, op.scale, context.at<float>(op.loss));
    if (!gradients) return;

    for_each_part(vocabulary, [&](int64_t first, int64_t count) {
      context.products->queue({.left = {gradients.part(first, count)},
                               .right = {context[op.weights].slice(first, count)},
                               .output = context[op.hidden_gradient].slice(first_token, tokens),
                               .accumulate = first > 0,
                               .scale = scale},
                              context.stream);
      context.products->queue({.left = {gradients.part(first, count), true},
                               .right = {hidden},
                               .output = context[op.weight_gradient].slice(first, count),
                               .accumulate = true,
                               .scale = scale},
                              context.stream);
    });
    // The logits are spent, and lend their room.
    queue_column_sums(context, room.first, gradients, {}, scale, context.flat(op.bias_gradient));
  });
}

}  // namespace spikefit::cuda
