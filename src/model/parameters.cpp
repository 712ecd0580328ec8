#include "model/parameters.h"

#include <cmath>

namespace spikefit {

std::span<const LayerKind> layer_kinds(Architecture architecture) {
  static constexpr std::array<LayerKind, 4> kKinds = {
      {{"qkv", 1, 3, false}, {"out", 1, 1, true}, {"up", 1, 4, false}, {"down", 4, 1, true}}};
  return std::span(kKinds).subspan(architecture == Architecture::dense_chronospike ? 0 : 2);
}

int64_t fan_in_of(const Request& request, int64_t inputs) {
  if (request.architecture == Architecture::dense_chronospike) return inputs;
  return static_cast<int64_t>(std::ceil(request.connectivity * static_cast<double>(inputs)));
}

Tensor span_of(const Tensor& first, const Tensor& last) {
  return first.view(0, 1, (last.offset + round_up(last.bytes(), Planner::kAlignment) - first.offset) / 4);
}

namespace {

void take_quantized(const Layer& layer, op::Matrix& matrix, Planner& planner, Use use) {
  matrix.operand = planner.take(use, layer.inputs, layer.outputs, DType::i8);
  matrix.scales = planner.take(use, layer.inputs, 1);
}

}  // namespace

op::Matrix take_expanded(const Layer& layer, Direction direction, const Layout& layout, Planner& planner, Use use) {
  op::Matrix matrix{.bias = layer.matrix.bias};
  const int64_t packed = direction == Direction::forward ? layout.packed_bytes(layer.inputs, layer.outputs) : 0;
  if (packed > 0) {
    matrix.packed = planner.take_bytes(use, packed);
  } else if (layout.formats().quantizes) {
    take_quantized(layer, matrix, planner, use);
  } else {
    matrix.operand = planner.take(use, layer.inputs, layer.outputs, layout.formats().operand);
  }
  return matrix;
}

Tensor Parameters::block_weights(int64_t number) const {
  return span_of(block(number).front().weights, block(number).back().weights);
}

Tensor Parameters::block_biases() const { return span_of(layers.front().matrix.bias, layers.back().matrix.bias); }

Parameters::Parameters(const Spec& spec, const Layout& layout, Planner& planner) {
  const Request& request = spec.request;
  const int64_t d = request.d_model;
  const bool sparse = request.architecture == Architecture::sparse_event_memory;
  const bool training = spec.purpose == Purpose::training;
  const auto parameter = [&](int64_t rows, int64_t columns) {
    count += rows * columns;
    return planner.take(Use::weights, rows, columns);
  };

  // The matrices, which decay, and then the vectors.
  embedding = parameter(spec.vocab_size, d);
  const auto kinds = layer_kinds(request.architecture);
  layers_per_block = kinds.size();
  layers.reserve(request.num_blocks * kinds.size());
  for (int64_t number = 0; number < request.num_blocks; ++number) {
    for (const LayerKind& kind : kinds) {
      const int64_t inputs = kind.inputs * d, outputs = kind.outputs * d;
      const int64_t fan_in = fan_in_of(request, inputs);
      layers.push_back({inputs, outputs, sparse ? parameter(outputs, fan_in) : parameter(inputs, outputs)});
    }
  }
  head = parameter(spec.vocab_size, d);
  head_bias = parameter(1, spec.vocab_size);
  for (Layer& layer : layers) layer.matrix.bias = parameter(1, layer.outputs);
  readout_gain = parameter(1, d);
  readout_mix = parameter(1, 1);
  loss = planner.take(Use::weights, 1, 1);

  slots[0] = span_of(embedding, loss);
  if (training) {
    slots[1] = planner.take(Use::gradients, 1, slots[0].columns);
    slots[2] = planner.take(Use::moments, 1, slots[0].columns);
    slots[3] = planner.take(Use::moments, 1, slots[0].columns);
  }

  // The matrices that dense products read as they are stored have one 16-bit copy.
  const bool quantizes = training && layout.formats().quantizes;
  const bool as_stored = !sparse && (layout.packed_bytes(d, d) == 0 || (training && !quantizes));
  const Tensor multiplied = span_of(as_stored ? layers.front().weights : head, head);
  const DType operand = layout.formats().operand;
  const Tensor narrow = operand == DType::f32 ? Tensor{} : planner.take(Use::copies, 1, multiplied.columns, operand);
  const auto operand_of = [&](const Tensor& weights) {
    return narrow ? narrow.view((weights.offset - multiplied.offset) / 4, weights.rows, weights.columns) : weights;
  };
  groups = {{{span_of(embedding, as_stored ? embedding : layers.back().weights), {}, true},
             {multiplied, narrow, true},
             {span_of(head_bias, readout_mix), {}, false}}};
  head_operand = operand_of(head);

  for (Layer& layer : layers) {
    if (sparse) {
      layer.index = planner.take(Use::weights, layer.weights.rows, layer.weights.columns, DType::i32);
      if (!training) layer.matrix = take_expanded(layer, Direction::forward, layout, planner, Use::copies);
    } else {
      if (as_stored) layer.matrix.operand = operand_of(layer.weights);
      if (quantizes) take_quantized(layer, layer.matrix, planner, Use::copies);
      layer.matrix.packed = planner.take_bytes(Use::copies, layout.packed_bytes(layer.inputs, layer.outputs));
    }
  }
}

}  // namespace spikefit
