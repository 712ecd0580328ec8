#include "model/pass.h"

namespace spikefit {
namespace {

constexpr float kEncodeGain = 1.5F;
constexpr float kReadGain = 2;

}  // namespace

Pass::Pass(Recorder& recorder, const Request& request, const Setup& setup)
    : recorder_(recorder),
      request_(request),
      setup_(setup),
      formats_(recorder.layout.formats()),
      rows_(setup.x.rows),
      heads_{request.n_heads, request.seq_len, request.time_steps} {
  spike_layers_.reserve(request.num_blocks * kMaxSpikeLayersPerBlock);
}

op::Neurons Pass::take_neurons(int64_t channels, float gain) {
  const Tensor spikes = planner().take(setup_.learns ? Use::saved : Use::working, rows_, channels, DType::bit);
  const Tensor margins = setup_.learns ? planner().take(Use::saved, rows_, channels, formats_.margin) : Tensor{};
  return {request_.neuron_type, request_.time_steps, gain, spikes, margins};
}

void Pass::list(std::string_view name, const op::Neurons& neurons) {
  if (setup_.spike_counts) {
    const auto number = static_cast<int64_t>(spike_layers_.size());
    recorder_.emit(op::CountSpikes{neurons.spikes, setup_.spike_counts.slice(number, 1)});
  }
  spike_layers_.push_back({block_, name, neurons.spikes});
}

// Call it inside a scope. Going forward, a matrix reads the layer that was listed last.
op::Matrix Pass::matrix(const Layer& layer, Direction direction) {
  if (direction == Direction::forward) {
    spike_layers_.back().fan_out = static_cast<double>(layer.weights.size()) / static_cast<double>(layer.inputs);
  }
  if (layer.matrix.operand || layer.matrix.packed) return layer.matrix;
  const op::Matrix expanded = take_expanded(layer, direction, recorder_.layout, planner(), Use::working);
  recorder_.expand(layer, expanded);
  return expanded;
}

Encoded Pass::encode(std::string_view name, const Tensor& carry) {
  Encoded encoded{take_neurons(request_.d_model, kEncodeGain)};
  if (setup_.learns) encoded.norm = recorder_.take_norm(rows_, request_.d_model, formats_.normalized);
  recorder_.emit(op::Encode{setup_.x, encoded.neurons, setup_.seq_len, encoded.norm, carry});
  list(name, encoded.neurons);
  return encoded;
}

op::Neurons Pass::linear_fire(std::string_view name, const Layer& layer, const op::Neurons& input) {
  const op::Neurons neurons = take_neurons(layer.outputs, 1);
  const Planner::Scope scope(planner());
  recorder_.emit(op::LinearFire{input.spikes, matrix(layer, Direction::forward), neurons});
  list(name, neurons);
  return neurons;
}

Attended Pass::attend(std::string_view name, const op::Neurons& qkv, const Tensor& cache) {
  const int64_t d = request_.d_model;
  const int64_t saved = setup_.learns ? recorder_.layout.attention_saved_bytes(rows_, d, heads_.count) : 0;
  const Attended attended{take_neurons(d, kReadGain), planner().take_bytes(Use::saved, saved)};
  const Planner::Scope scope(planner());
  const Tensor read = planner().take(Use::working, rows_, d);
  if (cache) recorder_.emit(op::Append{qkv.spikes, cache, setup_.position});
  recorder_.emit(op::Attention{cache ? cache : qkv.spikes, heads_, read, attended.saved, setup_.position});
  recorder_.emit(op::Fire{read, attended.neurons});
  list(name, attended.neurons);
  return attended;
}

op::Neurons Pass::trace_fire(std::string_view name, const Layer& layer, const op::Neurons& input, const Tensor& carry) {
  const op::Neurons neurons = take_neurons(layer.outputs, 1);
  const Planner::Scope scope(planner());
  const Tensor current = planner().take(Use::working, rows_, layer.outputs);
  recorder_.emit(op::Linear{input.spikes, matrix(layer, Direction::forward), current, false});
  recorder_.emit(op::Trace{current, setup_.seq_len, request_.time_steps, false, carry});
  recorder_.emit(op::Fire{current, neurons});
  list(name, neurons);
  return neurons;
}

void Pass::add_to_stream(const Layer& layer, const op::Neurons& input) {
  const Planner::Scope scope(planner());
  recorder_.emit(op::Linear{input.spikes, matrix(layer, Direction::forward), setup_.x, true});
}

void Pass::turn_back(const op::Stream& stream, const GradientPlaces& places) {
  stream_ = stream;
  places_ = places;
}

Tensor Pass::matrix_backward(const Layer& layer, const Tensor& input, const op::Neurons& neurons,
                             const Tensor& gradient) {
  Tensor weight_gradient = layer.weights, bias_gradient = layer.matrix.bias;
  weight_gradient.offset += places_.weights;
  bias_gradient.offset += places_.biases;
  if (layer.index) {
    const Planner::Scope scope(planner());
    const Tensor dense = planner().take(Use::working, layer.inputs, layer.outputs);
    recorder_.emit(op::Clear{dense});
    recorder_.emit(op::WeightGradient{input, gradient, dense, bias_gradient});
    recorder_.emit(op::Gather{dense, layer.index, weight_gradient});
  } else {
    recorder_.emit(op::WeightGradient{input, gradient, weight_gradient, bias_gradient});
  }
  const Tensor input_gradient = planner().take(Use::working, rows_, layer.inputs, formats_.operand);
  const Planner::Scope scope(planner());
  const op::Matrix weights = matrix(layer, Direction::backward);
  recorder_.emit(op::InputGradient{gradient, weights.operand, neurons, input_gradient, weights.scales});
  return input_gradient;
}

Tensor Pass::linear_backward(const Layer& layer, const Encoded& input, const Tensor& gradient) {
  return matrix_backward(layer, input.neurons.spikes, {}, gradient);
}

Tensor Pass::linear_backward(const Layer& layer, const op::Neurons& input, const Tensor& gradient) {
  return matrix_backward(layer, input.spikes, input, gradient);
}

Tensor Pass::attend_backward(const op::Neurons& qkv, const Attended& attended, const Tensor& gradient) {
  const Tensor qkv_gradient = planner().take(Use::working, rows_, qkv.spikes.columns, formats_.operand);
  recorder_.emit(op::AttentionBackward{qkv.spikes, heads_, attended.saved, gradient, qkv_gradient});
  recorder_.emit(op::FireBackward{qkv, qkv_gradient});
  return qkv_gradient;
}

Tensor Pass::trace_backward(const Tensor& gradient) {
  recorder_.emit(op::Trace{gradient, request_.seq_len, request_.time_steps, true, {}});
  return gradient;
}

void Pass::encode_backward(const Encoded& encoded, const Tensor& gradient) {
  recorder_.emit(op::EncodeBackward{gradient, encoded.neurons, request_.seq_len, encoded.norm, stream_});
}

}  // namespace spikefit
