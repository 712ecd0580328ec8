#pragma once

// Moves the work on biases to kernels that pass over the same numbers anyway, and so saves passes over memory.

#include <vector>

#include "backend/backend.h"

namespace spikefit::cuda {

// What an operation does for its neighbours. Either part may be absent.
struct Fusion {
  // A row that has not yet been added to the rows of a tensor. Encode, Readout and Trace add it as they read. On the
  // residual stream it is the sum of the biases so far: Embed clears it, and a Linear adds its bias to it.
  Tensor pending_bias;
  // += the sum of the rows of the gradient that this operation writes.
  Tensor bias_gradient;
};

// Returns a Fusion for each instruction, and removes from the operations the tensors whose work it has moved. `spare`
// is one row of floats that nothing else uses.
std::vector<Fusion> fuse(std::vector<Instruction>& instructions, const Tensor& spare);

}  // namespace spikefit::cuda
