#pragma once

// A model is a stack of equal blocks. Each kind of block has one file in this folder, which returns its definition.

#include <cmath>
#include <functional>
#include <string_view>
#include <vector>

#include "spikefit/request.h"

namespace spikefit {

class Layers;

// A matrix and its bias. Their tensors are named blocks.<number>.<name>.weight and .bias.
struct LinearDeclaration {
  std::string_view name;
  int64_t inputs = 0;
  int64_t outputs = 0;
  double deviation = 0;  // Of its first weights, if it were dense.
  int64_t fan_in = 0;    // Makes it sparse: each output then reads only this many inputs, listed in .index.
};

// What a layer remembers from one generated token to the next.
struct StateDeclaration {
  std::string_view layer;
  int64_t tokens = 1;
  int64_t channels = 0;
  bool holds_spikes = true;  // Otherwise it holds floats.
};

// Records a block's backward pass, from what its forward pass saved.
using Backward = std::function<void(Layers& layers)>;

struct BlockDefinition {
  std::vector<LinearDeclaration> linears;
  std::vector<StateDeclaration> state;
  Backward (*forward)(Layers& layers) = nullptr;
  int64_t slice_factor = 1;  // Lengthens slices, for a block that repeats some work in each of them.
};

BlockDefinition dense_block(const Request& request);
BlockDefinition event_memory_block(const Request& request);

inline BlockDefinition block_of(const Request& request) {
  switch (request.architecture) {
    case Architecture::dense_chronospike:
      return dense_block(request);
    case Architecture::sparse_event_memory:
      return event_memory_block(request);
  }
  __builtin_unreachable();
}

// The deviation of a matrix that drives neurons: wide enough that some of them fire from the first step.
inline double driving_deviation(const Request& request) {
  return 1.5 / std::sqrt(static_cast<double>(request.d_model));
}

// The deviation of a matrix that adds to the residual stream: small, so that the stream does not grow with depth.
inline double residual_deviation(const Request& request) {
  return 0.02 * std::sqrt(2.0 / static_cast<double>(request.num_blocks));
}

}  // namespace spikefit
