// Each backward operation and each operation on weights on the card, against the CPU's.

#include <bit>

#include "backend/scalar_maths.h"
#include "cuda/rig.h"

namespace spikefit {
namespace {

using Backward = OnCard;
using Weights = OnCard;
using enum DType;

op::Stream stream_of(Rig& rig, const Tensor& gradient) { return {rig.checked("stream", gradient), gradient}; }

// Odd widths also have dropout and a penalty. Neurons without time steps have one row for each token.
op::Neurons saved_neurons(Rig& rig, NeuronType type, int64_t tokens, int64_t channels, int64_t time_steps) {
  const Coding coding = scalar::coding_of(type);
  const int64_t steps = coding == Coding::spikes ? time_steps : 1, rows = tokens * steps;
  op::Neurons neurons{type,
                      steps,
                      1.5F,
                      rig.spikes(coding, rows, channels),
                      coding == Coding::spikes ? rig.margins(rows, channels) : rig.spikes(rows, channels, 0.6),
                      {.leak = 0.75F}};
  if (channels % 2 == 0) return neurons;
  neurons.kept = rig.spikes(tokens, channels, 0.8);
  neurons.kept_gain = 1.25F;
  neurons.penalty = 0.125F;
  return neurons;
}

// The card takes this bias's sums in the kernel that wrote the gradient.
void read_gradient(Rig& rig, const Tensor& gradient) {
  rig.emit(op::WeightGradient{rig.spikes(gradient.rows, 8), gradient,
                              rig.checked("weight gradient", rig.random(8, gradient.columns)),
                              rig.checked("bias gradient", rig.random(1, gradient.columns))});
}

TEST_P(Backward, Readout) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto& [tokens, d] : {std::pair{5, 31}, {70, 32}, {3, 300}}) {
      rig.emit(op::ReadoutBackward{rig.checked("hidden gradient", rig.random(tokens, d)),
                                   {rig.random(tokens, d), rig.positive(tokens, 1)},
                                   rig.random(1, d),
                                   rig.checked("gain gradient", rig.random(1, d)),
                                   stream_of(rig, rig.blank(3 * tokens, d, rig.formats.stream_gradient))});
    }
  });
}

TEST_P(Backward, WeightGradient) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto& [rows, inputs, outputs] : {std::array{1, 8, 8}, {200, 32, 64}, {70, 33, 263}}) {
      for (const Coding coding : kCodings) {
        rig.emit(op::WeightGradient{rig.spikes(coding, rows, inputs), rig.random(rows, outputs, rig.formats.operand),
                                    rig.checked("weight gradient", rig.random(inputs, outputs)),
                                    rig.checked("bias gradient", rig.random(1, outputs)), unit_of(coding)},
                 rows == 1 ? 1 : 0.3);
      }
    }
  });
}

TEST_P(Backward, InputGradient) {
  Rig::compare(precision(), [](Rig& rig) {
    const DType operand = rig.formats.operand;
    for (const auto& [inputs, outputs] : {std::pair{31, 33}, {64, 32}}) {
      for (const op::Neurons& neurons : {op::Neurons{}, saved_neurons(rig, NeuronType::lif, 7, inputs, 3),
                                         saved_neurons(rig, NeuronType::ilif, 21, inputs, 3)}) {
        const Tensor result = rig.output("input gradient", 21, inputs, operand);
        rig.emit(
            op::InputGradient{rig.random(21, outputs, operand), rig.random(inputs, outputs, operand), neurons, result});
        read_gradient(rig, result);
      }
    }
  });
}

// With part of its scratch, each band takes several turns.
TEST_P(Backward, Fire) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : kNeuronTypes) {
      for (const auto& [tokens, channels, time_steps] : {std::array{43, 31, 1}, {3, 264, 4}, {3, 33, 64}}) {
        const op::Neurons neurons = saved_neurons(rig, type, tokens, channels, time_steps);
        const Tensor gradient = rig.checked("gradient", rig.random(neurons.spikes.rows, channels, rig.formats.operand));
        rig.emit(op::FireBackward{neurons, gradient}, tokens > 3 ? 0.4 : 1);
        if (type == NeuronType::lif || type == NeuronType::relu) read_gradient(rig, gradient);
      }
    }
  });
}

TEST_P(Backward, Encode) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : {NeuronType::evo_lif, NeuronType::ilif}) {
      for (const auto& [tokens, d, time_steps] :
           {std::array{6, 8, 64}, {42, 31, 1}, {6, 32, 4}, {9, 301, 3}, {3, 600, 2}, {3, 2100, 2}}) {
        op::Neurons neurons = saved_neurons(rig, type, tokens, d, time_steps);
        neurons.kept = {};
        const int64_t rows = neurons.spikes.rows;
        const op::Stream stream = stream_of(rig, rig.random(rows, d, rig.formats.stream_gradient));
        rig.emit(op::EncodeBackward{rig.random(rows, d, rig.formats.operand),
                                    neurons,
                                    3,
                                    {rig.random(rows, d, rig.formats.normalized), rig.positive(rows, 1)},
                                    stream},
                 tokens > 9 ? 0.4 : 1);
        if (d > 8) read_gradient(rig, stream.operand);
      }
    }
  });
}

TEST_P(Backward, Embed) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto& [seq_len, d] : {std::pair{35, 31}, {16, 32}, {3, 300}}) {
      const op::Windows all = rig.windows(4, seq_len, 20);
      const int64_t tokens = 2 * seq_len;
      rig.repeat(2);
      rig.emit(op::EmbedBackward{{all.tokens.slice(0, 2)},
                                 rig.random(20, d),
                                 rig.given(1, 1, f32, {0.75F}),
                                 rig.random(3 * tokens, d, rig.formats.stream_gradient),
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

TEST_P(Weights, MuonsMomentumAndStep) {
  for (const bool applied : {true, false}) {
    Rig::compare(precision(), [&](Rig& rig) {
      const Tensor control = rig.given(1, 7, f32, {0.25F, 5, 7, 0, 0, 0.5F, std::bit_cast<float>(applied ? 1 : 0)});
      for (const auto& [rows, columns] : {std::pair{3, 11}, {64, 32}, {75, 131}}) {
        const Tensor direction = rig.output("direction", rows, columns, rig.formats.operand);
        rig.emit(op::Momentum{rig.checked("gradient", rig.random(rows, columns)),
                              rig.checked("momentum", rig.random(rows, columns)), direction, control});
        const Tensor weights = rig.checked("weights", rig.random(rows, columns));
        rig.emit(op::Descend{weights, direction, applied ? copy_of(rig, weights) : Tensor{}, 40, 0.5F, control});
      }
    });
  }
}

TEST_P(Weights, Product) {
  Rig::compare(precision(), [](Rig& rig) {
    const DType operand = rig.formats.operand;
    for (const auto& [rows, columns] : {std::pair{9, 31}, {64, 32}}) {
      const Tensor x = rig.random(rows, columns, operand), square = rig.random(columns, columns, operand);
      rig.emit(op::Product{.a = x, .b = x, .transpose_b = true, .output = rig.output("x xT", rows, rows, operand)});
      rig.emit(
          op::Product{.a = x, .b = x, .transpose_a = true, .output = rig.output("xT x", columns, columns, operand)});
      rig.emit(op::Product{x, square, false, false, 0.5F, x, -3, rig.output("with an addend", rows, columns, operand)});
    }
  });
}

SPIKEFIT_TEST_EACH_MODE(Backward);
SPIKEFIT_TEST_EACH_MODE(Weights);

}  // namespace
}  // namespace spikefit
