// Muon's steps. Its Newton-Schulz rounds are products, which go to cuBLASLt.

#include "backend/cuda/lanes.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

// What both passes of op::Momentum read. An item of either is one of `count` interleaved parts of the matrix.
struct Directions {
  Run<Format::f32> gradient;
  Run<Format::f32> momentum;
  const StepControl* control;
  float* squares;  // A sum for each part.
  int count;

  // Calls take(octet, the direction, the new momentum) for this thread's octets of the part.
  template <typename Take>
  __device__ void each(int part, const Take& take) const {
    const StepControl step = *control;
    for (int64_t octet = part * ReducingBlock::kSize + thread_in_block(); octet < gradient.octets();
         octet += count * ReducingBlock::kSize) {
      Octet direction = load(gradient, octet);
      Octet moved = load(momentum, octet);
      for (int i = 0; i < 8; ++i) direction[i] = muon_direction(moved[i], direction[i], step);
      take(octet, direction, moved);
    }
  }
};

struct MeasureDirections {
  using Team = ReducingBlock;
  Directions directions;

  Items items() const { return {directions.count}; }
  Cost cost() const { return {bytes_of(directions.gradient, directions.momentum)}; }

  __device__ void operator()(int item, int /*part*/, BlockReduction& block) const {
    float own = 0;
    directions.each(item, [&](int64_t, const Octet& direction, const Octet&) { own += dot(direction, direction); });
    const float sum = block.sum(own);
    if (thread_in_block() == 0) directions.squares[item] = sum;
  }
};

template <Format F>
struct WriteDirections {
  using Team = ReducingBlock;
  Directions directions;
  Run<F> output;

  Items items() const { return {directions.count}; }
  Cost cost() const { return {2 * bytes_of(directions.gradient, directions.momentum) + output.bytes()}; }

  __device__ void operator()(int item, int /*part*/, BlockReduction& block) const {
    float own = 0;
    for (int at = thread_in_block(); at < directions.count; at += Team::kSize) own += directions.squares[at];
    const float scale = 1 / fmaxf(sqrtf(block.sum(own)), kLeastMuonNorm);
    const bool applied = directions.control->applied != 0;
    directions.each(item, [&](int64_t octet, const Octet& direction, const Octet& moved) {
      if (applied) store(directions.momentum, octet, moved);
      store(output, octet, applied ? scale * direction : Octet{});
      store(directions.gradient, octet, {});
    });
  }
};

// An item is an octet.
template <Format F>
struct StepAlong {
  using Team = OneThread;
  Run<Format::f32> weights;
  Run<F> direction;
  Run<F> narrow;
  float gain;
  float weight_decay;
  const StepControl* control;

  Items items() const { return run_items(weights.octets()); }
  Cost cost() const { return {bytes_of(weights, weights, direction, narrow)}; }

  __device__ void operator()(int row, int part) const {
    const int64_t octet = place_in_run(row, part);
    const StepControl step = *control;
    if (octet >= weights.octets() || step.applied == 0) return;
    Octet weight = load(weights, octet);
    const Octet along = load(direction, octet);
    for (int i = 0; i < 8; ++i) weight[i] = descend(weight[i], along[i], gain, weight_decay, step);
    store(weights, octet, weight);
    if (narrow) store(narrow, octet, weight);
  }
};

}  // namespace

void queue(const Context& context, const op::Momentum& op, const Tensor& scratch) {
  const auto count = static_cast<int>(std::min(kNormParts, divide_up(op.gradient.size(), 8 * ReducingBlock::kSize)));
  const Directions directions{context.flat(op.gradient), context.flat(op.momentum), context.at<StepControl>(op.control),
                              context.at<float>(scratch), count};
  launch(context, MeasureDirections{directions});
  context.with_operand(
      [&]<Format F>() { launch(context, WriteDirections<F>{directions, context.flat<F>(op.direction)}); });
}

void queue(const Context& context, const op::Product& op, const Tensor& /*scratch*/) {
  context.multiply({.left = {context[op.a], op.transpose_a},
                    .right = {context[op.b], op.transpose_b},
                    .output = context[op.output],
                    .scale = op.scale,
                    .addend = context[op.addend],
                    .addend_scale = op.addend_scale});
}

void queue(const Context& context, const op::Descend& op, const Tensor& /*scratch*/) {
  context.with_operand([&]<Format F>() {
    launch(context, StepAlong<F>{context.flat(op.weights), context.flat<F>(op.direction), context.flat<F>(op.narrow),
                                 op.gain, op.weight_decay, context.at<StepControl>(op.control)});
  });
}

}  // namespace spikefit::cuda
