// Sizes at which a card of capability 9.0 takes its own kernels: several tiles and stages, the last of each only partly
// filled. They are too large for the host harness.

#include <array>

#include "backend/scalar_maths.h"
#include "base/random.h"
#include "cuda/rig.h"

namespace spikefit {
namespace {

using Tiles = OnCard;

constexpr int64_t kDepth = 528;
constexpr int64_t kWidth = 272;
// Tokens and time steps. With the last, each multiprocessor takes several tiles.
constexpr std::array<std::array<int64_t, 2>, 4> kLengths{{{130, 1}, {75, 4}, {13, 20}, {5000, 4}}};

// A matrix that rounding to bytes leaves as it is. Each line that runs along the sum is a power of two times multiples
// of 1/16, and ends in 127/256 of that power.
Tensor exact_in_bytes(Rig& rig, int64_t rows, int64_t columns, bool sum_runs_down) {
  Rig::Values values(rows * columns);
  for (int64_t at = 0; float& value : values) {
    const int64_t line = sum_runs_down ? at % columns : at / columns,
                  place = sum_runs_down ? at / columns : at % columns;
    const auto drawn = static_cast<float>(random_below(random_bits(2, rows, at++), 15) - 7);
    value = (place == kDepth - 1 ? 127.0F / 256 : drawn / 16) / static_cast<float>(1 << line % 3);
  }
  return rig.given(rows, columns, rig.formats.operand, values);
}

// So few fire, and never the last, that each product with those weights is exact in 16 bits.
Tensor few_spikes(Rig& rig, Coding coding, int64_t rows) {
  const DType type = rig.type_of(coding);
  // given() takes an i8 to be a margin.
  const float one = type == DType::i8 ? 1 / kMarginSteps : 1;
  Rig::Values values(rows * kDepth);
  for (int64_t at = 0; float& value : values) {
    const uint64_t bits = random_bits(3, rows, at);
    const bool fires = ++at % kDepth != 0 && random_below(bits, 40) == 0;
    value = fires ? one * static_cast<float>(coding == Coding::counts ? 1 + bits % 2 : 1) : 0;
  }
  return rig.given(rows, kDepth, type, values);
}

op::Matrix exact_matrix(Rig& rig, const Tensor& input) {
  return rig.matrix_of(exact_in_bytes(rig, kDepth, input.rows < 200 ? kWidth - 32 : kWidth, true), input.type);
}

TEST_P(Tiles, Linear) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const Coding coding : {Coding::spikes, Coding::counts}) {
      for (const auto& [tokens, steps] : kLengths) {
        const Tensor input = few_spikes(rig, coding, tokens * steps);
        const op::Matrix matrix = exact_matrix(rig, input);
        rig.emit(
            op::Linear{input, matrix, rig.checked("sum", rig.random(input.rows, matrix.bias.columns)), true, 1.25F});
      }
    }
  });
}

TEST_P(Tiles, LinearFire) {
  for (const NeuronType type : {NeuronType::lif, NeuronType::evo_lif, NeuronType::izhikevich, NeuronType::ilif}) {
    Rig::compare(precision(), [&](Rig& rig) {
      const Coding coding = scalar::coding_of(type);
      const bool stepped = coding == Coding::spikes;
      for (const auto& [tokens, steps] : kLengths) {
        if (tokens > 1000 && type != NeuronType::lif) continue;
        const Tensor input = few_spikes(rig, coding, tokens * steps);
        const op::Matrix matrix = exact_matrix(rig, input);
        const int64_t width = matrix.bias.columns;
        const op::Neurons neurons{type,
                                  stepped ? steps : 1,
                                  1,
                                  rig.checked_spikes("spikes", rig.blank(input.rows, width, input.type)),
                                  rig.output("margins", input.rows, width, stepped ? rig.formats.margin : DType::bit),
                                  {.leak = 0.75F, .time_steps = 4}};
        rig.emit(op::LinearFire{input, matrix, neurons, unit_of(coding)});
      }
    });
  }
}

TEST_P(Tiles, InputGradient) {
  for (const NeuronType type : {NeuronType::lif, NeuronType::ilif}) {
    Rig::compare(precision(), [&](Rig& rig) {
      const bool stepped = type == NeuronType::lif;
      for (const auto& [tokens, steps] : kLengths) {
        const int64_t rows = tokens * steps;
        op::Neurons neurons{type,
                            stepped ? steps : 1,
                            1.5F,
                            rig.spikes(scalar::coding_of(type), rows, kWidth),
                            stepped ? rig.margins(rows, kWidth) : rig.spikes(rows, kWidth, 0.6),
                            {.leak = 0.75F}};
        if (steps == 20) {
          neurons.kept = rig.spikes(rows / neurons.time_steps, kWidth, 0.8);
          neurons.kept_gain = 1.25F;
          neurons.penalty = 0.125F;
        }
        const Tensor result = rig.output("input gradient", rows, kWidth, rig.formats.operand);
        rig.emit(op::InputGradient{exact_in_bytes(rig, rows, kDepth, false), exact_in_bytes(rig, kWidth, kDepth, false),
                                   neurons, result});
        rig.emit(op::WeightGradient{rig.spikes(rows, 8), result, rig.checked("weight gradient", rig.random(8, kWidth)),
                                    rig.checked("bias gradient", rig.random(1, kWidth))});
      }
    });
  }
}

TEST_P(Tiles, WeightGradient) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const Coding coding : {Coding::spikes, Coding::counts}) {
      for (const auto& [rows, inputs, outputs] : {std::array{130, 16, 16}, {3001, 144, 528}, {400, 2064, 2320}}) {
        rig.emit(op::WeightGradient{rig.spikes(coding, rows, inputs), rig.random(rows, outputs, rig.formats.operand),
                                    rig.checked("weight gradient", rig.random(inputs, outputs)),
                                    rig.checked("bias gradient", rig.random(1, outputs)), unit_of(coding)});
      }
    }
  });
}

SPIKEFIT_TEST_EACH_MODE(Tiles);

}  // namespace
}  // namespace spikefit
