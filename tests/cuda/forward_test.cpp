// Each forward operation on the card, against the CPU's.

#include "backend/dropout.h"
#include "backend/scalar_maths.h"
#include "cuda/rig.h"

namespace spikefit {
namespace {

using Forward = OnCard;
using enum DType;

// Neurons without time steps have one row for each token.
int64_t rows_per_token(NeuronType type, int64_t time_steps) {
  return scalar::coding_of(type) == Coding::spikes ? time_steps : 1;
}

op::Neurons neurons(Rig& rig, NeuronType type, int64_t tokens, int64_t channels, int64_t time_steps, float gain = 1,
                    float slack = 0) {
  const Coding coding = scalar::coding_of(type);
  const int64_t steps = rows_per_token(type, time_steps), rows = tokens * steps;
  return {type,
          steps,
          gain,
          rig.checked_spikes("spikes", rig.blank(rows, channels, rig.type_of(coding))),
          rig.output("margins", rows, channels, coding == Coding::spikes ? rig.formats.margin : bit, slack),
          {.leak = 0.75F, .time_steps = static_cast<float>(time_steps)}};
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
      for (const auto& [channels, time_steps] : {std::pair{31, 1}, {32, 4}, {129, 64}}) {
        op::Neurons layer = neurons(rig, type, 3, channels, time_steps, 2);
        rig.emit(op::Fire{rig.random(layer.spikes.rows, channels, rig.formats.current), layer});
        if (channels != 32) continue;
        layer.spikes = rig.checked_spikes("spikes alone", rig.blank(layer.spikes.rows, channels, layer.spikes.type));
        layer.margins = {};
        rig.emit(op::Fire{rig.random(layer.spikes.rows, channels, rig.formats.current), layer});
      }
    }
  });
}

TEST_P(Forward, Encode) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : kNeuronTypes) {
      // EvoLIF rounds its current to 1/1024, so the last bit of the norm can move a margin by that much.
      const float slack = type == NeuronType::evo_lif ? 2.0F / 1024 : 0;
      for (const auto& [d, time_steps] : {std::pair{8, 64}, {31, 1}, {32, 4}, {300, 3}}) {
        const op::Neurons layer = neurons(rig, type, 2 * 3, d, time_steps, 1.5F, slack);
        const int64_t rows = layer.spikes.rows;
        const op::Norm norm{rig.output("normalized", rows, d, rig.formats.normalized), rig.output("1/rms", rows, 1)};
        rig.emit(op::Encode{rig.random(rows, d), layer, 3, norm});
      }
    }
  });
}

TEST_P(Forward, EncodeCarriesSpikesToTheNextCall) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : {NeuronType::lif, NeuronType::ilif, NeuronType::relu}) {
      const int64_t rows = rows_per_token(type, 3);
      const Tensor carry = rig.checked_spikes("carry", rig.spikes(scalar::coding_of(type), rows, 75));
      for (int token = 0; token < 2; ++token) {
        const op::Neurons fired{type, rows,     1.5F, rig.checked_spikes("spikes", rig.blank(rows, 75, carry.type)),
                                {},   {0.5F, 3}};
        rig.emit(op::Encode{rig.random(rows, 75), fired, 1, {}, carry});
      }
    }
  });
}

TEST_P(Forward, Linear) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const Coding coding : kCodings) {
      for (const auto& [inputs, outputs] : {std::pair{31, 33}, {32, 64}, {130, 8}}) {
        rig.emit(op::Linear{rig.spikes(coding, 37, inputs), rig.matrix(inputs, outputs, coding),
                            rig.output("set", 37, outputs, rig.formats.current), false, unit_of(coding)});
        const Tensor sum = rig.checked("added, in chunks", rig.random(37, outputs));
        rig.emit(op::Linear{rig.spikes(coding, 37, inputs), rig.matrix(inputs, outputs, coding), sum, true, 1.25F},
                 0.3);
      }
    }
  });
}

TEST_P(Forward, LinearFire) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const NeuronType type : kNeuronTypes) {
      const Coding coding = scalar::coding_of(type);
      for (const auto& [inputs, outputs, time_steps] : {std::array{32, 96, 4}, {33, 131, 3}}) {
        const op::Neurons layer = neurons(rig, type, 13, outputs, time_steps);
        rig.emit(op::LinearFire{rig.spikes(coding, layer.spikes.rows, inputs), rig.matrix(inputs, outputs, coding),
                                layer, unit_of(coding)},
                 inputs == 32 ? 1 : 0.3);
      }
    }
  });
}

// The card stores the stream without its biases, and each repeat must start them afresh.
TEST_P(Forward, TheStreamsReadersSeeEveryBiasSoFar) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const int64_t d : {31, 264}) {
      const op::Windows windows{rig.windows(4, 3, 20).tokens.slice(0, 2)};
      const Tensor table = rig.random(20, d), x = rig.blank(12, d);
      rig.repeat(2);
      rig.emit(op::Embed{windows, table, x, 2});
      for (int layer = 0; layer < 2; ++layer) {
        rig.emit(op::Linear{rig.spikes(12, 9), rig.matrix(9, d), x, true});
        rig.emit(op::Encode{x, neurons(rig, NeuronType::lif, 6, d, 2), 3});
      }
      rig.emit(op::Readout{windows,
                           table,
                           x,
                           rig.given(1, 1, f32, {0.75F}),
                           rig.random(1, d),
                           rig.output("hidden", 6, d, rig.formats.operand),
                           {}});
    }
  });
}

TEST_P(Forward, ATraceSeesItsLinearsBias) {
  Rig::compare(precision(), [](Rig& rig) {
    const Tensor current = rig.output("trace", 2 * 70, 33, rig.formats.current);
    rig.emit(op::Linear{rig.spikes(2 * 70, 9), rig.matrix(9, 33), current, false});
    rig.emit(op::Trace{current, 70, 2, false});
  });
}

TEST_P(Forward, DropDrawsEachRepeatsOwnMask) {
  Rig::compare(precision(), [](Rig& rig) {
    const Tensor step = rig.given(1, 2, i32, {-12345, 7});
    for (const Coding coding : kCodings) {
      for (const int64_t channels : {31, 32, 133}) {
        rig.repeat(channels == 32 ? 1 : 3);
        const Tensor spikes = rig.spikes(coding, 2 * 5 * (coding == Coding::spikes ? 3 : 1), channels, 0.8);
        rig.emit(op::Drop{rig.checked_spikes("spikes", spikes), rig.output("kept", 2 * 5, channels, bit), step,
                          drop_threshold(0.2), 3, 5, 4, 2});
      }
    }
  });
}

TEST_P(Forward, TraceInBothDirections) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const auto& [seq_len, channels] : {std::pair{2, 33}, {63, 8}, {64, 12}, {65, 32}, {700, 12}}) {
      const int64_t rows = 2 * seq_len * 3;
      rig.emit(op::Trace{rig.checked("trace", rig.random(rows, channels, rig.formats.current)), seq_len, 3, false});
      rig.emit(op::Trace{rig.checked("reverse", rig.random(rows, channels, rig.formats.operand)), seq_len, 3, true});
    }
    rig.emit(op::Trace{rig.checked("token", rig.random(64, 36, rig.formats.current)), 1, 64, false,
                       rig.checked("carry", rig.random(64, 36))});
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
    for (const auto& [vocabulary, d] : {std::pair{9, 8}, {256, 32}, {257, 33}}) {
      rig.emit(op::Logits{rig.random(1, d, rig.formats.operand), rig.head(vocabulary, d, rig.formats.operand),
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
  // With a range of 64, exp() of a logit would overflow. Every logit is exact in 16 bits before its bias is added.
  for (const Shape shape : {Shape{9, 8, 35, 1, 1}, {256, 32, 7, 64, 0.4}, {2101, 9, 4, 1, 0.4}}) {
    Rig::compare(precision(), [&](Rig& rig) {
      const auto [vocabulary, d, seq_len, range, scratch_share] = shape;
      op::Loss loss{rig.windows(2, seq_len, vocabulary),
                    rig.spikes(Coding::values, 2 * seq_len, d, 0.5),
                    rig.head(vocabulary, d, rig.formats.operand, range),
                    rig.random(1, vocabulary),
                    0.3F,
                    rig.checked("loss alone", rig.random(1, 1))};
      loss.token_losses = rig.output("token losses", 2 * seq_len, 1);
      rig.emit(loss, scratch_share);
      loss.token_losses = {};
      loss.loss = rig.checked("loss", rig.random(1, 1));
      loss.hidden_gradient = rig.output("hidden gradient", 2 * seq_len, d);
      loss.weight_gradient = rig.head(vocabulary, d, f32, 0.25F);
      // The padding is not listed, and so must stay as it is.
      rig.checked("weight gradient", loss.weight_gradient.slice(0, vocabulary));
      loss.bias_gradient = rig.checked("bias gradient", rig.random(1, vocabulary, f32, 0.25F));
      rig.emit(loss, scratch_share);
    });
  }
}

TEST_P(Forward, CountSpikes) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const int64_t rows : {1, 300}) {
      for (const Coding coding : {Coding::spikes, Coding::counts}) {
        rig.emit(op::CountSpikes{rig.spikes(coding, rows, 129), rig.checked("count", rig.given(1, 1, i64, {5}))});
      }
    }
  });
}

SPIKEFIT_TEST_EACH_MODE(Forward);

}  // namespace
}  // namespace spikefit
