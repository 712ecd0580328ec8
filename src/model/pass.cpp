#include "model/pass.h"

namespace spikefit {
namespace {

constexpr float kEncodeGain = 1.5F;
constexpr float kReadGain = 2;

}  // namespace

Pass::Pass(Recorder& recorder, const Spec& spec, const Parameters& parameters, const Setup& setup)
    : recorder_(recorder),
      request_(spec.request),
      parameters_(parameters),
      setup_(setup),
      formats_(recorder.layout.formats()),
      rows_(setup.tokens * request_.time_steps),
      heads_{request_.n_heads, request_.seq_len, request_.time_steps},
      x_(planner().take(Use::working, rows_, request_.d_model)) {
  spike_layers_.reserve(request_.num_blocks * kMaxSpikeLayersPerBlock);
  recorder_.emit(op::Embed{setup_.windows, parameters_.embedding, x_, request_.time_steps});
}

op::Neurons Pass::take_neurons(int64_t channels, float gain) {
  const Tensor spikes = planner().take(setup_.learns ? Use::saved : Use::working, rows_, channels, DType::bit);
  const Tensor margins = setup_.learns ? planner().take(Use::saved, rows_, channels, formats_.margin) : Tensor{};
  return {request_.neuron_type, request_.time_steps, gain, spikes, margins};
}

op::Norm Pass::take_norm(int64_t rows, DType type) {
  if (!setup_.learns) return {};
  return {planner().take(Use::saved, rows, request_.d_model, type), planner().take(Use::saved, rows, 1)};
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
  const Encoded encoded{take_neurons(request_.d_model, kEncodeGain), take_norm(rows_, formats_.normalized)};
  recorder_.emit(op::Encode{x_, encoded.neurons, setup_.windows.seq_len(), encoded.norm, carry});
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
  recorder_.emit(op::Trace{current, setup_.windows.seq_len(), request_.time_steps, false, carry});
  recorder_.emit(op::Fire{current, neurons});
  list(name, neurons);
  return neurons;
}

void Pass::add_to_stream(const Layer& layer, const op::Neurons& input) {
  const Planner::Scope scope(planner());
  recorder_.emit(op::Linear{input.spikes, matrix(layer, Direction::forward), x_, true});
}

Tensor Pass::read_out() {
  const Tensor hidden = planner().take(Use::working, setup_.tokens, request_.d_model, formats_.operand);
  readout_norm_ = take_norm(setup_.tokens, DType::f32);
  recorder_.emit(op::Readout{setup_.windows, parameters_.embedding, x_, parameters_.readout_mix,
                             parameters_.readout_gain, hidden, readout_norm_});
  return hidden;
}

void Pass::add_loss(const Tensor& hidden, float scale, const Tensor& loss) {
  op::Loss head{setup_.windows, hidden, parameters_.head_operand, parameters_.head_bias, scale, loss};
  if (!setup_.learns) return recorder_.emit(head);

  head.hidden_gradient = readout_gradient_ = planner().take(Use::working, hidden.rows, hidden.columns);
  head.weight_gradient = parameters_.gradient(parameters_.head);
  head.bias_gradient = parameters_.gradient(parameters_.head_bias);
  recorder_.emit(head);
  // Nothing reads the stream again, so its gradient takes its place.
  stream_ = {x_,
             formats_.operand == DType::f32 ? x_ : planner().take(Use::working, rows_, x_.columns, formats_.operand)};
  recorder_.emit(op::ReadoutBackward{readout_gradient_, readout_norm_, parameters_.readout_gain,
                                     parameters_.gradient(parameters_.readout_gain), stream_});
}

Tensor Pass::matrix_backward(const Layer& layer, const Tensor& input, const op::Neurons& neurons,
                             const Tensor& gradient) {
  const Tensor weight_gradient = parameters_.gradient(layer.weights);
  const Tensor bias_gradient = parameters_.gradient(layer.matrix.bias);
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
  recorder_.emit(op::InputGradient{gradient, matrix(layer, Direction::backward).operand, neurons, input_gradient});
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

void Pass::embed_backward() {
  recorder_.emit(op::EmbedBackward{setup_.windows, parameters_.embedding, parameters_.readout_mix, x_,
                                   readout_gradient_, parameters_.gradient(parameters_.embedding),
                                   parameters_.gradient(parameters_.readout_mix)});
}

}  // namespace spikefit
