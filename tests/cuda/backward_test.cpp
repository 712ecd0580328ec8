// Each backward operation and each operation on weights on the card, against the CPU's.

#include <bit>

#include "backend/constants.h"
#include "cuda/rig.h"

namespace spikefit {
namespace {

using Backward = OnCard;
using Weights = OnCard;
using enum DType;

op::Stream stream_of(Rig& rig, const Tensor& gradient) {
  rig.checked("stream", gradient);
  const Tensor operand = rig.formats.operand == f32 ? gradient : rig.blank(gradient.rows, gradient.columns, half);
  return {gradient, rig.checked("stream's operand", operand)};
}

op::Neurons saved_neurons(Rig& rig, NeuronType type, int64_t rows, int64_t channels, int64_t time_steps) {
  return {type, time_steps, 1.5F, rig.spikes(rows, channels), rig.margins(rows, channels)};
}

TEST_P(Backward, Readout) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto [tokens, d] : {std::pair{5, 31}, {70, 32}, {3, 300}}) {
      rig.emit(op::ReadoutBackward{rig.checked("hidden gradient", rig.random(tokens, d)),
                                   {rig.random(tokens, d), rig.positive(tokens, 1)},
                                   rig.random(1, d),
                                   rig.checked("gain gradient", rig.random(1, d)),
                                   stream_of(rig, rig.blank(3 * tokens, d))});
    }
  });
}

TEST_P(Backward, WeightGradient) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto [rows, inputs, outputs] : {std::array{1, 8, 8}, {200, 32, 64}, {70, 33, 263}}) {
      for (const double scratch_share : {1.0, rows == 1 ? 1 : 0.3}) {
        rig.emit(op::WeightGradient{rig.spikes(rows, inputs), rig.random(rows, outputs, rig.formats.operand),
                                    rig.checked("weight gradient", rig.random(inputs, outputs)),
                                    rig.checked("bias gradient", rig.random(1, outputs))},
                 scratch_share);
      }
    }
  });
}

TEST_P(Backward, InputGradient) {
  Rig::compare(precision(), [](Rig& rig) {
    const DType operand = rig.formats.operand;
    for (const auto [inputs, outputs] : {std::pair{31, 33}, {64, 32}}) {
      for (const op::Neurons& neurons : {op::Neurons{}, saved_neurons(rig, NeuronType::lif, 21, inputs, 3)}) {
        rig.emit(op::InputGradient{rig.random(21, outputs, operand), rig.random(inputs, outputs, operand), neurons,
                                   rig.output("input gradient", 21, inputs, operand)});
      }
    }
  });
}

TEST_P(Backward, Fire) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : {NeuronType::lif, NeuronType::evo_lif, NeuronType::izhikevich}) {
      for (const auto [channels, time_steps] : {std::pair{31, 1}, {32, 4}, {33, 64}}) {
        rig.emit(op::FireBackward{saved_neurons(rig, type, 3 * time_steps, channels, time_steps),
                                  rig.checked("gradient", rig.random(3 * time_steps, channels, rig.formats.operand))});
      }
    }
  });
}

TEST_P(Backward, Encode) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto [d, time_steps] : {std::pair{8, 64}, {31, 1}, {32, 4}, {300, 3}}) {
      const int64_t rows = 2 * 3 * time_steps;
      rig.emit(op::EncodeBackward{rig.random(rows, d, rig.formats.operand),
                                  saved_neurons(rig, NeuronType::evo_lif, rows, d, time_steps),
                                  3,
                                  {rig.random(rows, d, rig.formats.normalized), rig.positive(rows, 1)},
                                  stream_of(rig, rig.random(rows, d))});
    }
  });
}

TEST_P(Backward, Embed) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto [seq_len, d] : {std::pair{35, 31}, {16, 32}, {3, 300}}) {
      const op::Windows all = rig.windows(4, seq_len, 20);
      const int64_t tokens = 2 * seq_len;
      rig.repeat(2);
      rig.emit(op::EmbedBackward{{all.tokens.slice(0, 2)},
                                 rig.random(20, d),
                                 rig.given(1, 1, f32, {0.75F}),
                                 rig.random(3 * tokens, d),
                                 rig.random(tokens, d),
                                 rig.checked("table gradient", rig.random(20, d)),
                                 rig.checked("mix gradient", rig.random(1, 1))},
               d == 31 ? 0.6 : 1);
    }
  });
}

TEST_P(Weights, ExpandAndGather) {
  Rig::compare(precision(), [](Rig& rig) {
    constexpr int64_t kInputs = 31, kOutputs = 33, kFanIn = 10;
    Rig::Values places;
    for (int64_t at = 0; at < kOutputs * kFanIn; ++at)
      places.push_back(static_cast<float>(at % kFanIn * 3 + at % 7 % 3));
    const Tensor index = rig.given(kOutputs, kFanIn, i32, places);
    rig.emit(op::Expand{rig.random(kOutputs, kFanIn), index, rig.output("dense", kInputs, kOutputs)});
    rig.emit(op::Gather{rig.random(kInputs, kOutputs), index, rig.checked("values", rig.random(kOutputs, kFanIn))});
    rig.emit(op::Clear{rig.output("cleared", 3, 5)});
  });
}

// The CPU's plan has no 16-bit tensor, so there the copy is compared with its source.
Tensor copy_of(Rig& rig, const Tensor& weights) {
  const Tensor copy = rig.formats.operand == half ? rig.blank(weights.rows, weights.columns, half) : Tensor{};
  rig.checked("copy", copy ? copy : weights);
  return copy;
}

TEST_P(Weights, Narrow) {
  Rig::compare(precision(), [](Rig& rig) {
    const Tensor weights = rig.random(31, 133);
    if (const Tensor copy = copy_of(rig, weights)) rig.emit(op::Narrow{weights, copy});
  });
}

TEST_P(Weights, ClippingAndAdamW) {
  struct Step {
    int64_t size;
    float loss, clip;
  };
  for (const Step step : {Step{31, 2, 0}, {9001, 2, 1}, {33, NAN, 1}}) {
    Rig::compare(precision(), [&](Rig& rig) {
      static_assert(sizeof(StepControl) == 7 * sizeof(float));
      const Tensor control = rig.given(1, 7, f32, {0.25F, 5, 7, 0, 0, 0, std::bit_cast<float>(1)});
      rig.checked("norm", control.view(4, 1, 1));
      rig.checked("clip factor", control.view(5, 1, 1));
      rig.checked("applied", {control.offset + 6 * 4, 1, 1, i32});
      const Tensor gradient = rig.checked("gradient", rig.random(1, step.size));
      rig.emit(op::GradientNorm{gradient, rig.checked("loss", rig.given(1, 1, f32, {step.loss})), step.clip, control});
      const Tensor weights = rig.checked("weights", rig.random(1, step.size));
      const Tensor copy = std::isnan(step.loss) ? Tensor{} : copy_of(rig, weights);
      rig.emit(op::AdamW{weights, gradient, rig.checked("first moment", rig.random(1, step.size)),
                         rig.checked("second moment", rig.positive(1, step.size)), copy, 0.5F, control});
      rig.checked("recorded loss", control.view(3, 1, 1));
    });
  }
}

SPIKEFIT_TEST_EACH_MODE(Backward);
SPIKEFIT_TEST_EACH_MODE(Weights);

}  // namespace
}  // namespace spikefit
