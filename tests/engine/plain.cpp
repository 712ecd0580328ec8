#include "plain.h"

#include <algorithm>
#include <cstring>

#include "backend/dropout.h"
#include "backend/layout/cpu.h"
#include "backend/scalar_maths.h"
#include "plain_table.h"

namespace spikefit {
namespace {

using namespace plain;
using namespace scalar;

struct Plain {
  PlainMemory& memory;
  std::map<int64_t, std::vector<float>>& packed;
  int64_t repeat;
  bool rounds_runs;

  Table get(const Tensor& t) const {
    return {t.rows, t.columns, [&](int64_t r, int64_t c) { return memory.get(t, r, c); }};
  }
  void set(const Tensor& t, const Cell& cell) const {
    for (int64_t at = 0; at < t.size(); ++at)
      memory.set(t, at / t.columns, at % t.columns, cell(at / t.columns, at % t.columns));
  }
  void add(const Tensor& t, const Cell& cell) const {
    set(t, [&](int64_t r, int64_t c) { return memory.get(t, r, c) + cell(r, c); });
  }
  int64_t token(const op::Windows& windows, int64_t number, int64_t ahead = 0) const {
    return std::lround(memory.get(windows.at(repeat), number / windows.seq_len(), number % windows.seq_len() + ahead));
  }
  int64_t position(const Tensor& t) const { return std::lround(memory.get(t, 0, 0)); }

  // Saves the margins and returns the spikes.
  Table fire(const op::Neurons& neurons, Table spikes) const {
    Table margins = spikes;
    const auto run = [&]<typename Neuron>(Neuron neuron, int64_t first, int64_t c) {
      for (int64_t r = first; r < first + neurons.time_steps; ++r) {
        const float current = neurons.gain * static_cast<float>(spikes(r, c));
        if constexpr (Neuron::kCoding == Coding::spikes) {
          const float margin = neuron.step(current, neurons.settings);
          spikes(r, c) = margin >= 0;
          margins(r, c) = neurons.margins.type == DType::i8 ? narrow_margin(margin) : margin;
        } else {
          const Response response = neuron.respond(current, neurons.settings);
          spikes(r, c) = response.output;
          margins(r, c) = response.margin > 0;
        }
      }
    };
    for (int64_t first = 0; first < spikes.rows(); first += neurons.time_steps) {
      for (int64_t c = 0; c < spikes.columns; ++c)
        with_neuron(neurons.type, [&](auto neuron) { run(neuron, first, c); });
    }
    set(neurons.margins, margins);
    return spikes;
  }

  Table fire_backward(const op::Neurons& neurons, Table gradient) const {
    const auto run = [&]<typename Neuron>(Neuron, int64_t c) {
      float later = 0;
      for (int64_t r = gradient.rows() - 1; r >= 0; --r) {
        const float kept = neurons.kept ? memory.get(neurons.kept, r / neurons.time_steps, c) * neurons.kept_gain : 1;
        const float given = static_cast<float>(gradient(r, c)) * kept + neurons.penalty;
        const float stored = memory.get(neurons.margins, r, c);
        if constexpr (Neuron::kCoding == Coding::spikes) {
          later =
              current_gradient(given, neurons.margins.type == DType::i8 ? widen_margin(stored) : stored,
                               (r + 1) % neurons.time_steps == 0 ? 0 : later, Neuron::gradient_leak(neurons.settings));
        } else {
          later = given * stored * Neuron::kSlope;
        }
        gradient(r, c) = later * neurons.gain;
      }
    };
    for (int64_t c = 0; c < gradient.columns; ++c) with_neuron(neurons.type, [&](auto neuron) { run(neuron, c); });
    return gradient;
  }

  Table normalize(const Table& x, const op::Norm& norm) const {
    const Table squares = row_dots(x, x);
    const auto inverse = [&](int64_t r, int64_t) {
      return 1 / std::sqrt(squares(r, 0) / static_cast<double>(x.columns) + kNormEpsilon);
    };
    Table values(x.rows(), x.columns, [&](int64_t r, int64_t c) { return x(r, c) * inverse(r, 0); });
    set(norm.inverse_rms, inverse);
    set(norm.values, values);
    return values;
  }

  Table normalize_backward(const Table& gradient, const op::Norm& norm) const {
    const Table values = get(norm.values), along = row_dots(gradient, values);
    return {values.rows(), values.columns, [&](int64_t r, int64_t c) {
              const double across = gradient(r, c) - values(r, c) * along(r, 0) / static_cast<double>(values.columns);
              return across * memory.get(norm.inverse_rms, r, 0);
            }};
  }

  // a · bᵀ, in the backward pass.
  Table gradient_product(const Table& a, const Table& b) const {
    const cpu::RunLimits limits = cpu::limits_of(cpu::Rounding::bytes);
    return rounds_runs ? rounded_in_runs(a, limits.a) * transposed(rounded_in_runs(b, limits.b)) : a * transposed(b);
  }

  Table affine(const Table& input, const Table& weights, const Tensor& bias) const {
    const Table product = input * weights;
    return {product.rows(), product.columns,
            [&](int64_t r, int64_t c) { return product(r, c) + memory.get(bias, 0, c); }};
  }

  template <typename Operation>
  Table linear(const Operation& op) const {
    const op::Matrix& matrix = op.matrix;
    const Table input = op.unit * get(op.input);
    if (!matrix.packed) return affine(input, get(matrix.operand), matrix.bias);
    memory.expect_claimed(matrix.packed);
    const std::vector<float>& weights = packed.at(matrix.packed.offset);
    const int64_t outputs = matrix.bias.columns;
    return affine(input, {input.columns, outputs, [&](int64_t r, int64_t c) { return weights[r * outputs + c]; }},
                  matrix.bias);
  }

  // Calls body(q, k, v, the softmax's weights, the row of a position, the head's first column) for each head.
  void for_heads(const Tensor& qkv, const op::Heads& heads, int64_t length, const auto& body) const {
    const int64_t d = qkv.columns / 3, size = d / heads.count, steps = heads.time_steps;
    for (int64_t task = 0; task < qkv.rows / heads.seq_len * heads.count; ++task) {
      const int64_t head = task % heads.count, t = task / heads.count % steps, window = task / heads.count / steps;
      const auto row = [&](int64_t at) { return (window * heads.seq_len + at) * steps + t; };
      const auto part = [&](int64_t which) {
        return Table(length, size, [&](int64_t r, int64_t c) {
          return heads.unit * memory.get(qkv, row(r), which * d + head * size + c);
        });
      };
      const Table shared = part(0) * transposed(part(1));
      const Table weights = softmax({length, length, [&](int64_t i, int64_t j) {
                                       const double decay = head_slope(head, heads.count) * static_cast<double>(i - j);
                                       return j > i ? -HUGE_VAL : score_scale(size) * shared(i, j) - decay;
                                     }});
      body(part(0), part(1), part(2), weights, row, head * size);
    }
  }

  void operator()(const op::Embed& op) const {
    set(op.x, [&](int64_t r, int64_t c) { return memory.get(op.table, token(op.windows, r / op.time_steps), c); });
  }

  void operator()(const op::Encode& op) const {
    const Table fired = fire(op.neurons, normalize(get(op.x), op.norm));
    const int64_t steps = op.neurons.time_steps;
    set(op.neurons.spikes, [&](int64_t r, int64_t c) -> double {
      if (c >= op.x.columns / 2) return fired(r, c);
      if (op.carry) return memory.get(op.carry, r, c);
      return r / steps % op.seq_len == 0 ? 0 : fired(r - steps, c);
    });
    set(op.carry, fired);
  }

  void operator()(const op::Linear& op) const {
    op.accumulate ? add(op.output, linear(op)) : set(op.output, linear(op));
  }
  void operator()(const op::LinearFire& op) const { set(op.neurons.spikes, fire(op.neurons, linear(op))); }
  void operator()(const op::Fire& op) const { set(op.neurons.spikes, fire(op.neurons, get(op.current))); }

  void operator()(const op::Drop& op) const {
    DropoutStep step;
    std::memcpy(&step, &memory.bytes[op.step.offset], sizeof step);
    set(op.kept, [&](int64_t token, int64_t c) {
      const int64_t window = op.first_window + repeat * op.windows_per_repeat + token / op.seq_len;
      return mix_bits(token_key(step, op.layer, window, token % op.seq_len) + static_cast<uint32_t>(c)) >= op.threshold;
    });
    const Table spikes = get(op.spikes);
    const int64_t steps = op.spikes.rows / op.kept.rows;
    set(op.spikes, [&](int64_t r, int64_t c) { return spikes(r, c) * memory.get(op.kept, r / steps, c); });
  }

  void operator()(const op::Append& op) const {
    set(op.cache.slice(position(op.position) * op.rows.rows, op.rows.rows), get(op.rows));
  }

  void operator()(const op::Attention& op) const {
    const int64_t first = op.position ? position(op.position) : 0, end = op.position ? first + 1 : op.heads.seq_len;
    memory.claim(op.saved);
    for_heads(op.qkv, op.heads, end, [&](auto&&, auto&&, auto&& v, auto&& weights, auto&& row, int64_t column) {
      const Table read = weights * v;
      for (int64_t at = first * v.columns; at < end * v.columns; ++at) {
        memory.set(op.read, row(at / v.columns - first), column + at % v.columns, read.values[at]);
      }
    });
  }

  void operator()(const op::Trace& op) const {
    Table values = get(op.values);
    for (int64_t at = 0; at < op.values.size(); ++at) {
      const int64_t step = at / values.columns, c = at % values.columns;
      const int64_t r = op.reverse ? values.rows() - 1 - step : step;
      const double previous = op.carry ? memory.get(op.carry, r, c)
                              : step / op.time_steps % op.seq_len == 0
                                  ? 0
                                  : values(op.reverse ? r + op.time_steps : r - op.time_steps, c);
      const double keep = trace_keep(c);
      values(r, c) = keep * previous + std::sqrt(1 - keep * keep) * values(r, c);
    }
    set(op.values, values);
    set(op.carry, values);
  }

  void operator()(const op::Readout& op) const {
    const int64_t steps = op.x.rows / op.hidden.rows;
    const Table values = normalize({op.hidden.rows, op.x.columns,
                                    [&](int64_t r, int64_t c) {
                                      double sum = 0;
                                      for (int64_t t = 0; t < steps; ++t) sum += memory.get(op.x, r * steps + t, c);
                                      return sum / static_cast<double>(steps) +
                                             memory.get(op.mix, 0, 0) * memory.get(op.table, token(op.windows, r), c);
                                    }},
                                   op.norm);
    set(op.hidden, [&](int64_t r, int64_t c) { return values(r, c) * memory.get(op.gain, 0, c); });
  }

  Table logits(const auto& op) const {
    return affine(get(op.hidden), transposed(get(op.weights.slice(0, op.bias.columns))), op.bias);
  }

  void operator()(const op::Logits& op) const { set(op.logits, logits(op)); }

  void operator()(const op::Loss& op) const {
    Table gradient = softmax(logits(op));
    set(op.token_losses, [&](int64_t r, int64_t) { return -std::log(gradient(r, token(op.windows, r, 1))); });
    double loss = 0;
    for (int64_t r = 0; r < gradient.rows(); ++r) loss -= std::log(gradient(r, token(op.windows, r, 1))--);
    memory.add(op.loss, 0, 0, loss * op.scale);
    for (double& value : gradient.values) value *= op.scale;
    if (op.weight_gradient) add(op.weight_gradient.slice(0, op.bias.columns), transposed(gradient) * get(op.hidden));
    add(op.bias_gradient, column_sums(gradient));
    set(op.hidden_gradient, gradient * get(op.weights.slice(0, op.bias.columns)));
  }

  void operator()(const op::CountSpikes& op) const {
    for (const double count : column_sums(get(op.spikes)).values) memory.add(op.count, 0, 0, count);
  }

  void operator()(const op::ReadoutBackward& op) const {
    const Table given = get(op.hidden_gradient), values = get(op.norm.values);
    const int64_t tokens = given.rows(), d = given.columns, steps = op.stream.gradient.rows / tokens;
    add(op.gain_gradient, column_sums({tokens, d, [&](int64_t r, int64_t c) { return given(r, c) * values(r, c); }}));
    const Table gradient = normalize_backward(
        {tokens, d, [&](int64_t r, int64_t c) { return given(r, c) * memory.get(op.gain, 0, c); }}, op.norm);
    set(op.hidden_gradient, gradient);
    set(op.stream.gradient, [&](int64_t r, int64_t c) { return gradient(r / steps, c) / static_cast<double>(steps); });
    set(op.stream.operand, get(op.stream.gradient));
  }

  void operator()(const op::WeightGradient& op) const {
    const Table input = transposed(op.unit * get(op.input));
    Table given = transposed(get(op.output_gradient));
    const cpu::LineLimits seven_bits{cpu::Panel::kLargestSevenBits, HUGE_VALF};
    if (rounds_runs && op.input.type == DType::bit) given = rounded_in_runs(given, seven_bits);
    add(op.weight_gradient, op.input.type == DType::f32
                                ? gradient_product(input, given)
                                : input * transposed(op.in_bytes ? rounded_to_bytes(given) : given));
    add(op.bias_gradient, column_sums(get(op.output_gradient)));
  }

  void operator()(const op::InputGradient& op) const {
    Table given = get(op.output_gradient), weights = get(op.weights);
    if (op.weights.type == DType::i8) {
      given = rounded_to_bytes(given);
      weights = scale_rows(weights, get(op.weight_scales));
    }
    const Table gradient = gradient_product(given, weights);
    set(op.input_gradient, op.neurons.margins ? fire_backward(op.neurons, gradient) : gradient);
  }

  void operator()(const op::FireBackward& op) const { set(op.gradient, fire_backward(op.neurons, get(op.gradient))); }

  void operator()(const op::AttentionBackward& op) const {
    const int64_t length = op.heads.seq_len;
    memory.expect_claimed(op.saved);
    memory.expect_claimed(op.read);
    for_heads(op.qkv, op.heads, length, [&](auto&& q, auto&& k, auto&& v, auto&& weights, auto&& row, int64_t column) {
      const Table d_read(length, v.columns,
                         [&](int64_t r, int64_t c) { return memory.get(op.read_gradient, row(r), column + c); });
      const Table d_weights = d_read * transposed(v), mean = row_dots(d_weights, weights);
      const Table d_scores(length, length, [&](int64_t i, int64_t j) {
        return score_scale(v.columns) * weights(i, j) * (d_weights(i, j) - mean(i, 0));
      });
      for (const Table& part : {d_scores * k, transposed(d_scores) * q, transposed(weights) * d_read}) {
        for (int64_t at = 0; at < length * v.columns; ++at) {
          memory.set(op.qkv_gradient, row(at / v.columns), column + at % v.columns, part.values[at]);
        }
        column += op.read_gradient.columns;
      }
    });
  }

  void operator()(const op::EncodeBackward& op) const {
    const Table given = get(op.spike_gradient);
    const int64_t steps = op.neurons.time_steps;
    const Table shifted(given.rows(), given.columns, [&](int64_t r, int64_t c) {
      return c >= given.columns / 2 ? given(r, c) : (r / steps + 1) % op.seq_len == 0 ? 0 : given(r + steps, c);
    });
    add(op.stream.gradient, normalize_backward(fire_backward(op.neurons, shifted), op.norm));
    set(op.stream.operand, get(op.stream.gradient));
  }

  void operator()(const op::EmbedBackward& op) const {
    const Table from_readout = get(op.readout_gradient);
    const int64_t steps = op.x_gradient.rows / from_readout.rows();
    double mix_gradient = 0;
    for (int64_t at = 0; at < op.readout_gradient.size(); ++at) {
      const int64_t r = at / from_readout.columns, c = at % from_readout.columns, id = token(op.windows, r);
      double sum = memory.get(op.mix, 0, 0) * from_readout(r, c);
      for (int64_t t = 0; t < steps; ++t) sum += memory.get(op.x_gradient, r * steps + t, c);
      memory.add(op.table_gradient, id, c, sum);
      mix_gradient += from_readout(r, c) * memory.get(op.table, id, c);
    }
    memory.add(op.mix_gradient, 0, 0, mix_gradient);
  }

  void operator()(const op::Merge& op) const {
    add(op.total, column_sums(get(op.parts)));
    (*this)(op::Clear{op.parts});
  }

  void operator()(const op::Quantize& op) const {
    const Quantized bytes(get(op.from));
    set(op.values, bytes.values);
    set(op.scales, bytes.scales);
  }

  void operator()(const op::Ready&) const {}
  void operator()(const op::Clear& op) const { set(op.tensor, zeros(op.tensor.rows, op.tensor.columns)); }
  void operator()(const op::Narrow& op) const { set(op.to, get(op.from)); }

  void operator()(const op::Expand& op) const {
    const Table index = get(op.index), values = get(op.values);
    (*this)(op::Clear{op.dense});
    for (int64_t at = 0; at < op.index.size(); ++at) {
      memory.set(op.dense, std::lround(index.values[at]), at / index.columns, values.values[at]);
    }
  }

  void operator()(const op::Gather& op) const {
    add(op.values,
        [&](int64_t o, int64_t j) { return memory.get(op.dense, std::lround(memory.get(op.index, o, j)), o); });
  }

  void operator()(const op::Pack& op) const {
    const Table given = get(op.weights);
    const Table weights = op.input == DType::i8 ? transposed(rounded_to_bytes(transposed(given))) : given;
    packed[op.packed.offset].assign(weights.values.begin(), weights.values.end());
    memory.claim(op.packed);
  }

  StepControl control(const Tensor& place) const {
    StepControl value;
    std::memcpy(&value, &memory.bytes[place.offset], sizeof value);
    return value;
  }

  void operator()(const op::GradientNorm& op) const {
    StepControl judged = control(op.control);
    const Table gradient = get(op.gradient);
    judge_step(judged, memory.get(op.loss, 0, 0), static_cast<float>(std::sqrt(row_dots(gradient, gradient)(0, 0))),
               op.clip);
    const auto field = [&](size_t offset, DType type, double value) {
      memory.set({op.control.offset + static_cast<int64_t>(offset), 1, 1, type}, 0, 0, value);
    };
    field(offsetof(StepControl, loss), DType::f32, judged.loss);
    field(offsetof(StepControl, gradient_norm), DType::f32, judged.gradient_norm);
    field(offsetof(StepControl, clip_factor), DType::f32, judged.clip_factor);
    field(offsetof(StepControl, applied), DType::i32, judged.applied);
    memory.set(op.loss, 0, 0, 0);
  }

  void operator()(const op::AdamW& op) const {
    for (int64_t c = 0; c < op.weights.columns; ++c) {
      float weight = memory.get(op.weights, 0, c), first = memory.get(op.first_moment, 0, c);
      float second = memory.get(op.second_moment, 0, c);
      adamw(weight, first, second, memory.get(op.gradient, 0, c), op.weight_decay, control(op.control));
      memory.set(op.weights, 0, c, weight);
      memory.set(op.first_moment, 0, c, first);
      memory.set(op.second_moment, 0, c, second);
    }
    (*this)(op::Clear{op.gradient});
    set(op.narrow, get(op.weights));
  }

  void operator()(const op::Momentum& op) const {
    Table momentum = get(op.momentum), direction = get(op.gradient);
    double squares = 0;
    for (size_t at = 0; at < direction.values.size(); ++at) {
      auto mean = static_cast<float>(momentum.values[at]);
      direction.values[at] = muon_direction(mean, static_cast<float>(direction.values[at]), control(op.control));
      momentum.values[at] = mean;
      squares += direction.values[at] * direction.values[at];
    }
    const bool applied = control(op.control).applied != 0;
    if (applied) set(op.momentum, momentum);
    set(op.direction, [&](int64_t r, int64_t c) {
      return applied ? direction(r, c) / std::max<double>(std::sqrt(squares), kLeastMuonNorm) : 0;
    });
    (*this)(op::Clear{op.gradient});
  }

  void operator()(const op::Product& op) const {
    const Table product =
        (op.transpose_a ? transposed(get(op.a)) : get(op.a)) * (op.transpose_b ? transposed(get(op.b)) : get(op.b));
    set(op.output, [&](int64_t r, int64_t c) {
      return op.scale * product(r, c) + (op.addend ? op.addend_scale * memory.get(op.addend, r, c) : 0);
    });
  }

  void operator()(const op::Descend& op) const {
    if (control(op.control).applied == 0) return;
    set(op.weights, [&](int64_t r, int64_t c) {
      return descend(memory.get(op.weights, r, c), memory.get(op.direction, r, c), op.gain, op.weight_decay,
                     control(op.control));
    });
    set(op.narrow, get(op.weights));
  }
};

}  // namespace

void PlainBackend::run(const Instruction& instruction, int64_t repeat) {
  // Scratch may be written at any time during the operation.
  memory.claim(instruction.scratch);
  std::visit(Plain{memory, packed, repeat, rounds_runs}, instruction.op);
  memory.claim(instruction.scratch);
}

}  // namespace spikefit
