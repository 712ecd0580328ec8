#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/layout/layout.h"
#include "memory/planner.h"
#include "model/spec.h"

namespace spikefit {

// One of a block's matrices, with its sides in units of d_model.
struct LayerKind {
  std::string_view name;
  int64_t inputs;
  int64_t outputs;
  bool residual;  // Its output is added to the stream.
};

std::span<const LayerKind> layer_kinds(Architecture architecture);

// How many of a layer's inputs each output reads.
int64_t fan_in_of(const Request& request, int64_t inputs);

struct Layer {
  int64_t inputs = 0;
  int64_t outputs = 0;
  Tensor weights;  // Dense: (inputs, outputs). Sparse: (outputs, fan_in).
  Tensor index;    // Sparse only.
  // What products read. In training, a sparse layer has only the bias here: it is expanded when it is needed.
  op::Matrix matrix;
};

// A run of parameters that AdamW treats alike.
struct ParameterGroup {
  Tensor weights;
  Tensor narrow;  // Its 16-bit copy; may be absent.
  bool decays;
};

// Where the model's state lies. The weights are one run of floats, and each other Slot is a run of the same shape.
struct Parameters {
  Parameters(const Spec& spec, const Layout& layout, Planner& planner);

  // The part of another slot that matches these weights.
  Tensor in(Slot slot, Tensor weights) const {
    weights.offset += slots[static_cast<size_t>(slot)].offset - slots[0].offset;
    return weights;
  }
  Tensor gradient(const Tensor& weights) const { return in(Slot::gradient, weights); }
  std::span<const Layer> block(int64_t number) const {
    return std::span(layers).subspan(number * layers_per_block, layers_per_block);
  }
  // The floats of one block's matrices, and those of all blocks' biases.
  Tensor block_weights(int64_t number) const;
  Tensor block_biases() const;

  int64_t count = 0;
  size_t layers_per_block = 0;
  Tensor embedding, head, head_operand, head_bias, readout_gain, readout_mix;
  Tensor loss;  // After the last parameter. Its place in the gradient holds the loss, to be summed over ranks with it.
  std::vector<Layer> layers;
  std::array<ParameterGroup, 3> groups;
  std::array<Tensor, 4> slots;
};

// The floats from the start of `first` to the end of `last`.
Tensor span_of(const Tensor& first, const Tensor& last);

enum class Direction { forward, backward };

// Takes the buffers that products read a sparse layer from, going this way.
op::Matrix take_expanded(const Layer& layer, Direction direction, const Layout& layout, Planner& planner, Use use);

}  // namespace spikefit
