#include "model/layers.h"

#include <algorithm>

#include "backend/dropout.h"
#include "base/error.h"
#include "model/coding.h"

namespace spikefit {
namespace {

constexpr float kEncodeGain = 1.5F;
constexpr float kReadGain = 2;

[[noreturn]] void fail_undeclared(std::string_view name) {
  throw Error(ErrorKind::internal, "The block has not declared " + std::string(name) + ".");
}

}  // namespace

Layers::Layers(Recorder& recorder, const Request& request, const Parameters& parameters, const Setup& setup)
    : recorder_(recorder),
      request_(request),
      parameters_(parameters),
      setup_(setup),
      formats_(recorder.layout.formats()),
      rows_(setup.x.rows),
      heads_{request.n_heads, setup.position ? request.seq_len : setup.seq_len, rows_per_token(request),
             output_unit(request)} {
  spike_layers_.reserve(request.num_blocks * kMaxSpikeLayersPerBlock);
}

Backward Layers::record_block(int64_t number) {
  block_ = number;
  return parameters_.block.forward(*this);
}

void Layers::record_block_backward(int64_t number, const Backward& backward, const op::Stream& stream,
                                   const GradientPlaces& places) {
  block_ = number;
  stream_ = stream;
  places_ = places;
  stream_is_from_readout_ = number + 1 == request_.num_blocks;
  backward(*this);
}

const Linear& Layers::find_linear(std::string_view name) const {
  for (const Linear& linear : parameters_.block_linears(block_)) {
    if (linear.name == name) return linear;
  }
  fail_undeclared(name);
}

// Absent outside generation.
Tensor Layers::find_state(std::string_view layer) const {
  if (setup_.state.empty()) return {};
  const auto& declared = parameters_.block.state;
  const auto found = std::ranges::find(declared, layer, &StateDeclaration::layer);
  if (found == declared.end()) fail_undeclared(layer);
  return setup_.state[block_ * declared.size() + (found - declared.begin())];
}

op::Neurons Layers::take_neurons(int64_t channels, float gain) {
  const DType margin = coding_of(request_) == Coding::spikes ? formats_.margin : DType::bit;
  channels_ += channels;
  return {.type = request_.neuron_type,
          .time_steps = heads_.time_steps,
          .gain = static_cast<float>(gain / request_.threshold),
          .spikes = planner().take(setup_.learns ? Use::saved : Use::working, rows_, channels,
                                   output_type(request_, formats_)),
          .margins = setup_.learns ? planner().take(Use::saved, rows_, channels, margin) : Tensor{},
          .settings = {static_cast<float>(request_.leak), static_cast<float>(request_.time_steps)},
          .unit = heads_.unit};
}

// The penalty is on the mean output of all neurons for the whole batch, so it is known once the forward pass has ended.
op::Neurons Layers::with_penalty(op::Neurons neurons) const {
  const auto rows = static_cast<double>(request_.batch_size * request_.seq_len * heads_.time_steps);
  neurons.penalty = static_cast<float>(request_.firing_penalty / (rows * static_cast<double>(channels_)));
  return neurons;
}

void Layers::add_spike_layer(std::string_view name, const op::Neurons& neurons) {
  if (coding_of(request_) == Coding::values) return;
  const auto number = static_cast<int64_t>(spike_layers_.size());
  if (number == (block_ + 1) * kMaxSpikeLayersPerBlock) {
    throw Error(ErrorKind::internal, "The block has more layers of neurons than kMaxSpikeLayersPerBlock.");
  }
  if (setup_.spike_counts) recorder_.emit(op::CountSpikes{neurons.spikes, setup_.spike_counts.slice(number, 1)});
  spike_layers_.push_back({block_, name, neurons.spikes});
}

// A sparse matrix is expanded into buffers that last until the caller's scope ends.
op::Matrix Layers::matrix_for(const Linear& linear, Direction direction) {
  if (!linear.index || linear.matrix.operand || linear.matrix.packed) return linear.matrix;
  const op::Matrix expanded = take_expanded(linear, direction, recorder_.layout, planner(), Use::working);
  recorder_.expand(linear, expanded);
  return expanded;
}

// Buffers are used again by later blocks, so the layer that is read is the last one in that place.
void Layers::count_part(std::string_view name, CountedPart::Kind kind, int64_t products, const Tensor& input) {
  if (!recorder_.keeps()) return;
  CountedPart& part = counted_parts_.emplace_back(name, kind, products);
  for (size_t layer = spike_layers_.size(); input && !part.input && layer-- > 0;) {
    if (spike_layers_[layer].spikes.offset == input.offset) part.input = layer;
  }
}

op::Matrix Layers::forward_matrix(const Linear& linear, const op::Neurons& input) {
  count_part(linear.name, CountedPart::Kind::matrix, linear.weights.size(), input.spikes);
  return matrix_for(linear, Direction::forward);
}

Encoded Layers::encode(std::string_view name) {
  Encoded encoded{take_neurons(request_.d_model, kEncodeGain)};
  if (setup_.learns) encoded.norm = recorder_.take_norm(rows_, request_.d_model, formats_.normalized);
  recorder_.emit(op::Encode{setup_.x, encoded.neurons, setup_.seq_len, encoded.norm, find_state(name)});
  add_spike_layer(name, encoded.neurons);
  return encoded;
}

op::Neurons Layers::linear_fire(std::string_view linear, const op::Neurons& input) {
  const Linear& found = find_linear(linear);
  const op::Neurons neurons = take_neurons(found.outputs, 1);
  const Planner::Scope scope(planner());
  recorder_.emit(op::LinearFire{input.spikes, forward_matrix(found, input), neurons, input.unit});
  add_spike_layer(linear, neurons);
  return neurons;
}

Attended Layers::attend(std::string_view name, const op::Neurons& qkv) {
  const int64_t d = request_.d_model;
  const int64_t saved = setup_.learns ? recorder_.layout.attention_saved_bytes(rows_, d, heads_.count) : 0;
  Attended attended{take_neurons(d, kReadGain), planner().take_bytes(Use::saved, saved)};
  if (setup_.learns && formats_.saves_read) attended.read = planner().take(Use::saved, rows_, d, formats_.current);
  const Planner::Scope scope(planner());
  const Tensor read = attended.read ? attended.read : planner().take(Use::working, rows_, d, formats_.current);
  const Tensor cache = find_state(name);
  count_part("attention", CountedPart::Kind::attention, 2 * d, qkv.spikes);
  if (cache) recorder_.emit(op::Append{qkv.spikes, cache, setup_.position});
  recorder_.emit(op::Attention{cache ? cache : qkv.spikes, heads_, read, attended.saved, setup_.position});
  recorder_.emit(op::Fire{read, attended.neurons});
  add_spike_layer(name, attended.neurons);
  return attended;
}

op::Neurons Layers::trace_fire(std::string_view name, std::string_view linear, const op::Neurons& input) {
  const Linear& found = find_linear(linear);
  const op::Neurons neurons = take_neurons(found.outputs, 1);
  const Planner::Scope scope(planner());
  const Tensor current = planner().take(Use::working, rows_, found.outputs, formats_.current);
  recorder_.emit(op::Linear{input.spikes, forward_matrix(found, input), current, false, input.unit});
  count_part(name, CountedPart::Kind::trace, 2 * found.outputs, {});
  recorder_.emit(op::Trace{current, setup_.seq_len, heads_.time_steps, false, find_state(name)});
  recorder_.emit(op::Fire{current, neurons});
  add_spike_layer(name, neurons);
  return neurons;
}

op::Neurons Layers::drop(op::Neurons neurons) {
  if (!setup_.learns || request_.dropout == 0) return neurons;
  neurons.kept = planner().take(Use::saved, rows_ / heads_.time_steps, neurons.spikes.columns, DType::bit);
  neurons.kept_gain = static_cast<float>(1 / (1 - request_.dropout));
  neurons.unit *= neurons.kept_gain;
  recorder_.emit(op::Drop{neurons.spikes, neurons.kept, setup_.dropout_step, drop_threshold(request_.dropout), drops_++,
                          setup_.seq_len, setup_.first_window, setup_.windows_per_repeat});
  return neurons;
}

void Layers::add_to_stream(std::string_view linear, const op::Neurons& input) {
  const Planner::Scope scope(planner());
  recorder_.emit(op::Linear{input.spikes, forward_matrix(find_linear(linear), input), setup_.x, true, input.unit});
}

// `through` is either `input` again, or no neurons.
Tensor Layers::matrix_backward(const Linear& linear, const op::Neurons& input, const op::Neurons& through,
                               const Tensor& gradient) {
  Tensor weight_gradient = linear.weights, bias_gradient = linear.matrix.bias;
  weight_gradient.offset += places_.weights;
  bias_gradient.offset += places_.biases;
  // A device that packs a matrix as bytes to multiply it by counts does the same with the gradient.
  const bool in_bytes = linear.input == DType::i8 && recorder_.layout.packed_bytes(DType::i8, 1, 1) > 0;
  if (linear.index) {
    const Planner::Scope scope(planner());
    const Tensor dense = planner().take(Use::working, linear.inputs, linear.outputs);
    recorder_.emit(op::Clear{dense});
    recorder_.emit(op::WeightGradient{input.spikes, gradient, dense, bias_gradient, input.unit, in_bytes});
    recorder_.emit(op::Gather{dense, linear.index, weight_gradient});
  } else {
    recorder_.emit(op::WeightGradient{input.spikes, gradient, weight_gradient, bias_gradient, input.unit, in_bytes});
  }
  const Tensor input_gradient = planner().take(Use::working, rows_, linear.inputs, formats_.operand);
  const Planner::Scope scope(planner());
  const op::Matrix weights = matrix_for(linear, Direction::backward);
  recorder_.emit(op::InputGradient{gradient, weights.quantized ? weights.quantized : weights.operand,
                                   with_penalty(through), input_gradient, weights.scales,
                                   stream_is_from_readout_ && gradient.offset == stream_.operand.offset});
  return input_gradient;
}

Tensor Layers::linear_backward(std::string_view linear, const op::Neurons& input, const Tensor& gradient) {
  return matrix_backward(find_linear(linear), input, {}, gradient);
}

Tensor Layers::neurons_backward(const op::Neurons& neurons, const Tensor& gradient) {
  recorder_.emit(op::FireBackward{with_penalty(neurons), gradient});
  return gradient;
}

Tensor Layers::linear_and_neurons_backward(std::string_view linear, const op::Neurons& input, const Tensor& gradient) {
  return matrix_backward(find_linear(linear), input, input, gradient);
}

Tensor Layers::attend_backward(const op::Neurons& qkv, const Attended& attended, const Tensor& gradient) {
  const Tensor qkv_gradient = planner().take(Use::working, rows_, qkv.spikes.columns, formats_.operand);
  recorder_.emit(op::AttentionBackward{qkv.spikes, heads_, attended.saved, gradient, qkv_gradient, attended.read});
  return qkv_gradient;
}

Tensor Layers::trace_backward(const Tensor& gradient) {
  recorder_.emit(op::Trace{gradient, request_.seq_len, heads_.time_steps, true, {}});
  return gradient;
}

void Layers::encode_backward(const Encoded& encoded, const Tensor& gradient) {
  recorder_.emit(op::EncodeBackward{gradient, with_penalty(encoded.neurons), request_.seq_len, encoded.norm, stream_});
  stream_is_from_readout_ = false;
}

}  // namespace spikefit
