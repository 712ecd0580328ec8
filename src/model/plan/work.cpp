#include "model/plan/work.h"

#include <algorithm>
#include <variant>

#include "model/plan/plan.h"
#include "model/plan/slices.h"

namespace spikefit {
namespace {

using enum WorkKind;

// With its gradient and the optimizer's state, a model of this size fills a usual last-level cache.
constexpr double kCachedWeights = 2e6;

// Adds up the operations of a program that was recorded for one window.
class Tally {
 public:
  // The program stands for this many windows, which run in this many slices.
  Tally(Work& work, double windows, double slices) : work_(work), windows_(windows), slices_(slices) {}

  void add(const Program& program) {
    for (const Segment& segment : program) {
      for (const Instruction& instruction : segment.instructions) {
        each_slice(operation, 1);
        std::visit([this](const auto& typed) { count(typed); }, instruction.op);
      }
    }
  }

 private:
  void each_window(WorkKind kind, int64_t amount, int64_t times = 1) {
    work_[static_cast<size_t>(kind)] += windows_ * static_cast<double>(amount) * static_cast<double>(times);
  }
  void each_slice(WorkKind kind, int64_t amount) {
    work_[static_cast<size_t>(kind)] += slices_ * static_cast<double>(amount);
  }

  void writes(const Tensor& tensor) {
    each_window(row, tensor.rows);
    each_window(element, tensor.size());
  }

  void fires(const op::Neurons& neurons) {
    if (neurons.spikes.type != DType::bit) return writes(neurons.spikes);
    each_window(row, neurons.spikes.rows);
    each_window(neurons.type == NeuronType::evo_lif ? evo_lif_neuron : spiking_neuron, neurons.spikes.size());
  }

  void multiplies(const Tensor& input, int64_t outputs, WorkKind of_spikes, WorkKind of_counts) {
    const WorkKind kind = input.type == DType::bit ? of_spikes : input.type == DType::i8 ? of_counts : real_product;
    each_window(kind, input.size(), outputs);
    each_slice(weight_read, input.columns * outputs);
  }

  // The backward pass repeats the forward pass's scores, and has four products to its two.
  void attends(const Tensor& qkv, const op::Heads& heads, int64_t passes) {
    const int64_t pairs = passes * qkv.rows * (heads.seq_len + kAttentionTile) / 2;
    each_window(qkv.type == DType::bit ? spike_attention : other_attention, pairs, qkv.columns / 3);
    each_window(attention_score, pairs, heads.count);
    each_window(attention_row, passes * qkv.rows, heads.count);
    writes(qkv);
  }

  void count(const op::Embed& embed) { writes(embed.x); }
  void count(const op::Encode& encode) { fires(encode.neurons); }
  void count(const op::Fire& fire) { fires(fire.neurons); }
  void count(const op::Trace& trace) { writes(trace.values); }
  void count(const op::Readout& readout) { writes(readout.x); }
  void count(const op::Attention& attention) { attends(attention.qkv, attention.heads, 1); }
  void count(const op::AttentionBackward& attention) { attends(attention.qkv, attention.heads, 2); }
  void count(const op::ReadoutBackward& readout) { writes(readout.stream.gradient); }
  void count(const op::FireBackward& fire) { fires(fire.neurons); }
  void count(const op::EncodeBackward& encode) { fires(encode.neurons); }
  void count(const op::EmbedBackward& embed) { writes(embed.x_gradient); }

  void count(const op::Linear& linear) {
    multiplies(linear.input, linear.output.columns, spike_product, count_product);
    writes(linear.output);
  }
  void count(const op::LinearFire& linear) {
    multiplies(linear.input, linear.neurons.spikes.columns, spike_product, count_product);
    fires(linear.neurons);
  }
  void count(const op::WeightGradient& gradient) {
    multiplies(gradient.input, gradient.output_gradient.columns, spike_weight_gradient, count_weight_gradient);
    writes(gradient.output_gradient);
  }
  void count(const op::InputGradient& gradient) {
    each_window(input_gradient, gradient.output_gradient.size(), gradient.input_gradient.columns);
    each_slice(weight_read, gradient.weights.size());
    gradient.neurons.margins ? fires(gradient.neurons) : writes(gradient.input_gradient);
  }
  void count(const op::Loss& loss) {
    const int64_t products = loss.hidden_gradient ? 3 : 1;
    each_window(head_product, loss.weights.size(), products * loss.hidden.rows);
    each_window(logit, loss.weights.rows, products * loss.hidden.rows);
    each_slice(weight_read, products * loss.weights.size());
  }

  void count(const op::Clear& clear) { each_slice(weight_read, clear.tensor.size()); }
  void count(const op::Expand& expand) { each_slice(weight_update, expand.values.size()); }
  void count(const op::Gather& gather) { each_slice(weight_update, gather.values.size()); }
  void count(const op::Narrow& narrow) { each_slice(weight_read, narrow.from.size()); }
  void count(const op::Quantize& quantize) { each_slice(weight_read, quantize.from.size()); }
  void count(const op::Pack& pack) { each_slice(weight_read, pack.weights.size()); }
  void count(const op::AdamW& adamw) { each_slice(weight_update, adamw.weights.size()); }
  void count(const op::Momentum& momentum) { each_slice(weight_update, momentum.gradient.size()); }
  void count(const op::Product& product) {
    each_slice(optimizer_product, product.output.size() * (product.transpose_a ? product.a.rows : product.a.columns));
  }
  // The rest do little, or go with an operation above, whose time includes theirs.
  void count(const auto& /*other*/) {}

  // Attention works in tiles, so each position also meets about this many beyond itself.
  static constexpr int64_t kAttentionTile = 32;

  Work& work_;
  double windows_;
  double slices_;
};

BatchWork work_with_blocks(Spec spec, int64_t blocks, double windows, double slices) {
  spec.request.num_blocks = blocks;
  spec.request.batch_size = 1;
  spec.request.micro_batch_size = 1;
  spec.request.validation_fraction = Request().validation_fraction;
  spec.threads = spec.ranks = 1;
  Plan plan(spec, Plan::Keep::programs);
  BatchWork work{.weights = static_cast<double>(plan.parameters.count)};
  Tally(work.step, windows, slices).add(plan.program(Task::gradient));
  Tally(work.step, 0, 1).add(plan.program(Task::update));
  Tally(work.validation, windows, slices).add(plan.program(Task::evaluate));
  return work;
}

}  // namespace

// Every window does the same work, and so does every block. So one window is recorded, with one block and with two.
BatchWork work_of(const Spec& spec) {
  const int64_t tracks = tracks_of(spec);
  const Slices slices(spec, block_of(spec.request), *layout_of(spec, tracks > 1 ? 1 : spec.threads), tracks);
  const int64_t whole = slices.batch / slices.windows, rest = slices.batch % slices.windows;
  const auto windows = static_cast<double>(whole * round_up(slices.windows, tracks) + round_up(rest, tracks));
  const auto turns = static_cast<double>(tracks * divide_up(slices.batch, slices.windows));

  BatchWork work = work_with_blocks(spec, 1, windows, turns);
  const BatchWork two = work_with_blocks(spec, 2, windows, turns);
  const auto more_blocks = static_cast<double>(spec.request.num_blocks - 1);
  work.weights += more_blocks * (two.weights - work.weights);
  for (size_t kind = 0; kind < kWorkKinds; ++kind) {
    work.step[kind] += more_blocks * (two.step[kind] - work.step[kind]);
    work.validation[kind] += more_blocks * (two.validation[kind] - work.validation[kind]);
  }
  work.step[static_cast<size_t>(uncached_weight)] = work.weights * std::min(1.0, work.weights / kCachedWeights);
  return work;
}

}  // namespace spikefit
