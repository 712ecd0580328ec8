#include "backend/cuda/lanes.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

using FloatRun = Run<Format::f32>;

// An item is a part of the gradient.
struct SumSquares {
  using Team = ReducingBlock;
  FloatRun gradient;
  float* parts;
  int count;

  Items items() const { return {count}; }
  Cost cost() const { return {gradient.bytes()}; }

  __device__ void operator()(int item, int /*part*/, BlockReduction& block) const {
    float own = 0;
    for (int64_t octet = item * Team::kSize + thread_in_block(); octet < gradient.octets();
         octet += count * Team::kSize) {
      const Octet values = load(gradient, octet);
      own += dot(values, values);
    }
    const float sum = block.sum(own);
    if (thread_in_block() == 0) parts[item] = sum;
  }
};

// One item.
struct JudgeStep {
  using Team = ReducingBlock;
  const float* parts;
  int count;
  float* loss;
  float clip;
  StepControl* control;

  Items items() const { return {1}; }
  Cost cost() const { return {4 * count}; }

  __device__ void operator()(int /*item*/, int /*part*/, BlockReduction& block) const {
    float own = 0;
    for (int at = thread_in_block(); at < count; at += Team::kSize) own += parts[at];
    const float squares = block.sum(own);
    if (thread_in_block() > 0) return;
    judge_step(*control, *loss, sqrtf(squares), clip);
    *loss = 0;
  }
};

// An item is an octet. Clipping, the update, the 16-bit copy and the clearing are one pass over memory.
template <Format F>
struct ApplyAdamW {
  using Team = OneThread;
  FloatRun weights;
  FloatRun gradient;
  FloatRun first_moment;
  FloatRun second_moment;
  Run<F> narrow;
  float weight_decay;
  const StepControl* control;

  Items items() const { return run_items(weights.octets()); }
  Cost cost() const { return {2 * bytes_of(weights, gradient, first_moment, second_moment) + narrow.bytes()}; }

  __device__ void operator()(int row, int part) const {
    const int64_t octet = place_in_run(row, part);
    if (octet >= weights.octets()) return;
    const StepControl step = *control;
    if (step.applied != 0) {
      Octet weight = load(weights, octet);
      Octet first = load(first_moment, octet);
      Octet second = load(second_moment, octet);
      const Octet raw = load(gradient, octet);
      for (int i = 0; i < 8; ++i) adamw(weight[i], first[i], second[i], raw[i], weight_decay, step);
      store(weights, octet, weight);
      store(first_moment, octet, first);
      store(second_moment, octet, second);
      if (narrow) store(narrow, octet, weight);
    }
    store(gradient, octet, {});
  }
};

}  // namespace

void queue(const Context& context, const op::GradientNorm& op, const Tensor& scratch) {
  const FloatRun gradient = context.flat(op.gradient);
  const auto count = static_cast<int>(std::min(kNormParts, divide_up(gradient.octets(), 4 * ReducingBlock::kSize)));
  auto* parts = context.at<float>(scratch);
  launch(context, SumSquares{gradient, parts, count});
  launch(context, JudgeStep{parts, count, context.at<float>(op.loss), op.clip, context.at<StepControl>(op.control)});
}

void queue(const Context& context, const op::AdamW& op, const Tensor& /*scratch*/) {
  context.with_operand([&]<Format F>() {
    launch(context, ApplyAdamW<F>{context.flat(op.weights), context.flat(op.gradient), context.flat(op.first_moment),
                                  context.flat(op.second_moment), context.flat<F>(op.narrow), op.weight_decay,
                                  context.at<StepControl>(op.control)});
  });
}

}  // namespace spikefit::cuda
