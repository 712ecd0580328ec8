// Muon (Keller Jordan and others): a matrix steps along its momentum, made nearly orthogonal. The blocks' matrices take
// it, and AdamW takes the other parameters. reference/muon.py is the same in PyTorch.

#include <algorithm>

#include "model/optimizers/optimizer.h"
#include "model/recorder.h"

namespace spikefit {
namespace {

constexpr Roles kOthers = Roles::all().without(Role::block_matrix);
constexpr int kRounds = 3;
// A Newton-Schulz round maps each singular value s to kLinear * s + kCubic * s^3 + kQuintic * s^5.
constexpr float kLinear = 3.4445F, kCubic = -4.775F, kQuintic = 2.0315F;
// Times the root of a matrix's longer side, this gives its step about the size of AdamW's, so that one rate suits both.
constexpr double kStepSize = 0.2;

void record_matrix(const Update& update, Recorder& recorder, const Tensor& weights) {
  const Parameters& parameters = update.parameters;
  const auto take = [&](int64_t rows, int64_t columns) {
    return recorder.planner.take(Use::working, rows, columns, recorder.layout.formats().operand);
  };
  // The Gram matrix is taken along the shorter side: x · xᵀ if x is wide, and xᵀ · x if it is tall.
  const bool wide = weights.rows <= weights.columns;
  const int64_t side = std::min(weights.rows, weights.columns);
  Tensor x = take(weights.rows, weights.columns), next = take(weights.rows, weights.columns);
  const Tensor gram = take(side, side), polynomial = take(side, side);

  const Tensor momentum = parameters.in(parameters.state_slot("momentum"), Role::block_matrix, weights);
  recorder.emit(op::Momentum{parameters.gradient(weights), momentum, x, update.control});
  for (int round = 0; round < kRounds; ++round) {
    recorder.emit(op::Product{.a = x, .b = x, .transpose_a = !wide, .transpose_b = wide, .output = gram});
    recorder.emit(op::Product{
        .a = gram, .b = gram, .scale = kQuintic, .addend = gram, .addend_scale = kCubic, .output = polynomial});
    recorder.emit(op::Product{
        .a = wide ? polynomial : x, .b = wide ? x : polynomial, .addend = x, .addend_scale = kLinear, .output = next});
    std::swap(x, next);
  }
  const auto gain = static_cast<float>(kStepSize * std::sqrt(std::max(weights.rows, weights.columns)));
  recorder.emit(op::Descend{weights, x, parameters.narrow(weights), gain,
                            static_cast<float>(update.request.weight_decay), update.control});
}

void record(const Update& update) {
  record_adamw(update, kOthers);
  update.for_each_matrix(
      [&](Recorder& recorder, const Linear& linear) { record_matrix(update, recorder, linear.weights); });
}

}  // namespace

OptimizerDefinition muon_optimizer() {
  OptimizerDefinition muon{adamw_state(kOthers), record};
  muon.state.push_back({"momentum", Roles::only(Role::block_matrix), Use::momentum});
  return muon;
}

}  // namespace spikefit
