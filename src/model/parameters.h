#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/layout/layout.h"
#include "model/blocks/block.h"
#include "model/optimizers/optimizer.h"
#include "model/spec.h"

namespace spikefit {

// How a parameter's first values are drawn.
struct Initializer {
  double mean = 0;
  double deviation = 0;
  int64_t choices = 0;  // For `connections`: each row is a random subset of this many inputs.
};

// One tensor of model.safetensors.
struct Parameter {
  static constexpr int64_t kNoBlock = -1;

  std::string_view layer;
  std::string_view suffix;  // The tensor's name is its block, if it has one, then `layer`, then this.
  Role role;
  int64_t rows, columns;  // In memory. A vector has one row.
  Initializer initializer;
  int64_t block = kNoBlock;
  bool transposed = false;  // Memory holds the file's columns as rows.
  Tensor weights;           // Where it was placed.
};

// One of a block's matrices, in the forms that the plan keeps.
struct Linear {
  std::string_view name;
  int64_t inputs = 0;
  int64_t outputs = 0;
  DType input = DType::bit;  // The type of the spikes that it reads.
  Tensor weights;            // Dense: (inputs, outputs). Sparse: (outputs, fan_in).
  Tensor index;              // Sparse only.
  // What products read. In training, a sparse matrix has only its bias here, and is expanded whenever it is needed.
  op::Matrix matrix;
};

// Declares every parameter once, and derives from that where the weights, the gradient, the optimizer's state and the
// weights' copies lie.
struct Parameters {
  Parameters(const Spec& spec, const Layout& layout, Planner& planner);

  // The weights of the roles from `first` to `last`, as one row of floats that includes the padding between them.
  Tensor run(Role first, Role last) const;
  Tensor run(Role role) const { return run(role, role); }
  // One block's part of run(Role::block_matrix).
  Tensor block_matrices(int64_t number) const;
  std::span<const Linear> block_linears(int64_t number) const;

  // These give the place that matches some of the weights.
  Tensor gradient(const Tensor& weights) const { return in(Slot::gradient, Role::embedding, weights); }
  // It is absent where the slot holds nothing for that role.
  Tensor in(Slot slot, Role role, Tensor weights) const;
  // The 16-bit copy. It is absent where no product reads one.
  Tensor narrow(const Tensor& weights) const;
  // What dense products read: the 16-bit copy if there is one, else the weights themselves.
  Tensor operand(const Tensor& weights) const { return narrow(weights) ? narrow(weights) : weights; }

  Slot state_slot(std::string_view name) const;

  BlockDefinition block;
  OptimizerDefinition optimizer;    // It has no state unless the plan is for training.
  std::vector<Parameter> declared;  // In the order of the reference's state dictionary.
  int64_t count = 0;                // Of the trained numbers.
  Tensor head;                      // With the rows of zeros that the Layout asks for after the vocabulary's.
  Tensor embedding, head_bias, readout_gain, readout_mix, loss;
  std::vector<Linear> linears;  // Block by block.
  Tensor narrowed;              // The run of weights that has a 16-bit copy; may be absent.

 private:
  using Runs = std::array<Tensor, kGradientRoles>;

  std::vector<Tensor*> declare(const Spec& spec, DType spikes);
  void place(Role role, Planner& planner, int64_t row_multiple = 1);
  void take_slot(Roles roles, Use use, Planner& planner);
  void take_copies(bool training, const Layout& layout, Planner& planner);

  std::vector<Runs> slots_;  // By Slot.
  Tensor narrow_;
};

enum class Direction { forward, backward };

// Takes the buffers that products read a sparse matrix from, going this way.
op::Matrix take_expanded(const Linear& linear, Direction direction, const Layout& layout, Planner& planner, Use use);

}  // namespace spikefit
