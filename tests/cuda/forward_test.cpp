// Each forward operation on the card, against the CPU's.

#include "cuda/rig.h"

namespace spikefit {
namespace {

using Forward = OnCard;
using enum DType;

constexpr NeuronType kNeuronTypes[] = {NeuronType::lif, NeuronType::evo_lif, NeuronType::izhikevich};

op::Neurons neurons(Rig& rig, NeuronType type, int64_t rows, int64_t channels, int64_t time_steps, float gain = 1,
                    float slack = 0) {
  return {type, time_steps, gain, rig.output("spikes", rows, channels, bit),
          rig.output("margins", rows, channels, rig.formats.margin, slack)};
}

TEST_P(Forward, EmbedReadsEachRepeatsOwnWindows) {
  Rig::compare(precision(), [](Rig& rig) {
    const op::Windows all = rig.windows(6, 5, 40);
    for (const int64_t d : {31, 32, 33}) {
      rig.repeat(d - 30);
      rig.emit(op::Embed{{all.tokens.slice(0, 2)}, rig.random(40, d), rig.output("x", 2 * 5 * 3, d), 3});
    }
  });
}

TEST_P(Forward, Fire) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : kNeuronTypes) {
      for (const auto [channels, time_steps] : {std::pair{31, 1}, {32, 4}, {129, 64}}) {
        const int64_t rows = 3 * time_steps;
        rig.emit(op::Fire{rig.random(rows, channels), neurons(rig, type, rows, channels, time_steps, 2)});
      }
      rig.emit(op::Fire{rig.random(12, 40), {type, 4, 1, rig.output("spikes alone", 12, 40, bit)}});
    }
  });
}

TEST_P(Forward, Encode) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : kNeuronTypes) {
      // EvoLIF rounds its current to 1/1024, so the last bit of the norm can move a margin by that much.
      const float slack = type == NeuronType::evo_lif ? 2.0F / 1024 : 0;
      for (const auto [d, time_steps] : {std::pair{8, 64}, {31, 1}, {32, 4}, {300, 3}}) {
        const int64_t rows = 2 * 3 * time_steps;
        const op::Norm norm{rig.output("normalized", rows, d, rig.formats.normalized), rig.output("1/rms", rows, 1)};
        rig.emit(op::Encode{rig.random(rows, d), neurons(rig, type, rows, d, time_steps, 1.5F, slack), 3, norm});
      }
    }
  });
}

TEST_P(Forward, EncodeCarriesSpikesToTheNextCall) {
  Rig::compare(precision(), [](Rig& rig) {
    const Tensor carry = rig.checked("carry", rig.spikes(3, 75));
    for (int token = 0; token < 2; ++token) {
      const op::Neurons fired{NeuronType::lif, 3, 1.5F, rig.output("spikes", 3, 75, bit)};
      rig.emit(op::Encode{rig.random(3, 75), fired, 1, {}, carry});
    }
  });
}

TEST_P(Forward, Linear) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto [inputs, outputs] : {std::pair{31, 33}, {32, 64}, {130, 8}}) {
      rig.emit(op::Linear{rig.spikes(37, inputs), rig.matrix(inputs, outputs), rig.output("set", 37, outputs), false});
      const Tensor sum = rig.checked("added, in chunks", rig.random(37, outputs));
      rig.emit(op::Linear{rig.spikes(37, inputs), rig.matrix(inputs, outputs), sum, true}, 0.3);
    }
  });
}

TEST_P(Forward, LinearFire) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : kNeuronTypes) {
      rig.emit(op::LinearFire{rig.spikes(36, 32), rig.matrix(32, 96), neurons(rig, type, 36, 96, 4)});
      rig.emit(op::LinearFire{rig.spikes(39, 33), rig.matrix(33, 131), neurons(rig, type, 39, 131, 3)}, 0.3);
    }
  });
}

TEST_P(Forward, TraceInBothDirections) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto [seq_len, channels] : {std::pair{2, 33}, {63, 8}, {64, 12}, {65, 32}, {700, 12}}) {
      const int64_t rows = 2 * seq_len * 3;
      rig.emit(op::Trace{rig.checked("trace", rig.random(rows, channels)), seq_len, 3, false});
      rig.emit(op::Trace{rig.checked("reverse", rig.random(rows, channels, rig.formats.operand)), seq_len, 3, true});
    }
    rig.emit(
        op::Trace{rig.checked("token", rig.random(64, 36)), 1, 64, false, rig.checked("carry", rig.random(64, 36))});
  });
}

TEST_P(Forward, Readout) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const int64_t d : {31, 32, 300}) {
      const op::Norm norm =
          d == 32 ? op::Norm{} : op::Norm{rig.output("normalized", 10, d), rig.output("1/rms", 10, 1)};
      rig.emit(op::Readout{rig.windows(2, 5, 20), rig.random(20, d), rig.random(30, d), rig.given(1, 1, f32, {0.75F}),
                           rig.random(1, d), rig.output("hidden", 10, d, rig.formats.operand), norm});
    }
  });
}

TEST_P(Forward, Logits) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto [vocabulary, d] : {std::pair{9, 8}, {256, 32}, {257, 33}}) {
      rig.emit(op::Logits{rig.random(1, d, rig.formats.operand), rig.random(vocabulary, d, rig.formats.operand),
                          rig.random(1, vocabulary), rig.output("logits", 1, vocabulary)});
    }
  });
}

TEST_P(Forward, LossAndItsGradients) {
  struct Shape {
    int64_t vocabulary, d, seq_len;
    float range;
    double scratch_share;
  };
  // With a range of 16, exp() of a logit would overflow.
  for (const Shape shape : {Shape{9, 8, 35, 1, 1}, {256, 32, 7, 16, 0.4}, {2101, 9, 4, 1, 0.4}}) {
    Rig::compare(precision(), [&](Rig& rig) {
      const auto [vocabulary, d, seq_len, range, scratch_share] = shape;
      op::Loss loss{rig.windows(2, seq_len, vocabulary),
                    rig.random(2 * seq_len, d, rig.formats.operand),
                    rig.random(vocabulary, d, rig.formats.operand, range),
                    rig.random(1, vocabulary),
                    0.3F,
                    rig.checked("loss alone", rig.random(1, 1))};
      rig.emit(loss, scratch_share);
      loss.loss = rig.checked("loss", rig.random(1, 1));
      loss.hidden_gradient = rig.output("hidden gradient", 2 * seq_len, d);
      loss.weight_gradient = rig.checked("weight gradient", rig.random(vocabulary, d, f32, 0.25F));
      loss.bias_gradient = rig.checked("bias gradient", rig.random(1, vocabulary, f32, 0.25F));
      rig.emit(loss, scratch_share);
    });
  }
}

TEST_P(Forward, CountSpikes) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const int64_t rows : {1, 300}) {
      rig.emit(op::CountSpikes{rig.spikes(rows, 129), rig.checked("count", rig.given(1, 1, i64, {5}))});
    }
  });
}

SPIKEFIT_TEST_EACH_MODE(Forward);

}  // namespace
}  // namespace spikefit
