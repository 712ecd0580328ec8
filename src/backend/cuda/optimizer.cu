#include "backend/cuda/lanes.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

// An item is a part of the gradient.
struct SumSquares {
  using Team = ReducingBlock;
  View gradient;
  float* parts;
  int64_t count;

  __device__ void operator()(int64_t part, BlockReduction& block) const {
    float own = 0;
    for (int64_t octet = part * Team::kSize + thread_in_block(); octet < gradient.octets();
         octet += count * Team::kSize) {
      const Octet values = load(gradient, 0, octet);
      own += dot(values, values);
    }
    const float sum = block.sum(own);
    if (thread_in_block() == 0) parts[part] = sum;
  }
};

// One item.
struct JudgeStep {
  using Team = ReducingBlock;
  const float* parts;
  int64_t count;
  float* loss;
  float clip;
  StepControl* control;

  __device__ void operator()(int64_t /*item*/, BlockReduction& block) const {
    float own = 0;
    for (int64_t part = thread_in_block(); part < count; part += Team::kSize) own += parts[part];
    const float squares = block.sum(own);
    if (thread_in_block() > 0) return;
    judge_step(*control, *loss, sqrtf(squares), clip);
    *loss = 0;
  }
};

// An item is an octet. Clipping, the update, the 16-bit copy and the clearing are one pass over memory.
struct ApplyAdamW {
  using Team = OneThread;
  View weights;
  View gradient;
  View first_moment;
  View second_moment;
  View narrow;
  float weight_decay;
  const StepControl* control;

  __device__ void operator()(int64_t octet) const {
    const StepControl step = *control;
    if (step.applied != 0) {
      Octet weight = load(weights, 0, octet);
      Octet first = load(first_moment, 0, octet);
      Octet second = load(second_moment, 0, octet);
      const Octet raw = load(gradient, 0, octet);
      for (int i = 0; i < 8; ++i) adamw(weight[i], first[i], second[i], raw[i], weight_decay, step);
      store(weights, 0, octet, weight);
      store(first_moment, 0, octet, first);
      store(second_moment, 0, octet, second);
      if (narrow) store(narrow, 0, octet, weight);
    }
    store(gradient, 0, octet, {});
  }
};

}  // namespace

void queue(const Context& context, const op::GradientNorm& op, const Tensor& scratch) {
  const View gradient = context.flat(op.gradient);
  const int64_t count = std::min(kNormParts, divide_up(gradient.octets(), 4 * ReducingBlock::kSize));
  auto* parts = context.at<float>(scratch);
  launch(context, count, SumSquares{gradient, parts, count});
  launch(context, 1, JudgeStep{parts, count, context.at<float>(op.loss), op.clip, context.at<StepControl>(op.control)});
}

void queue(const Context& context, const op::AdamW& op, const Tensor& /*scratch*/) {
  const View weights = context.flat(op.weights);
  launch(context, weights.octets(),
         ApplyAdamW{weights, context.flat(op.gradient), context.flat(op.first_moment), context.flat(op.second_moment),
                    context.flat(op.narrow), op.weight_decay, context.at<StepControl>(op.control)});
}

}  // namespace spikefit::cuda
