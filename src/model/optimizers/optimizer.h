#pragma once

// Each optimizer has one file in this folder, which returns its definition. Checkpoints, ranks and the plan follow from
// the state that it declares.

#include <functional>
#include <string_view>
#include <vector>

#include "memory/planner.h"
#include "model/roles.h"
#include "spikefit/request.h"

namespace spikefit {

class Recorder;
struct Linear;
struct Parameters;

// One float for each parameter of these roles, which starts as zero. A checkpoint keeps it as <name>.safetensors.
struct OptimizerState {
  std::string_view name;
  Roles roles;
  Use use = Use::moments;
};

using RecordMatrix = std::function<void(Recorder& recorder, const Linear& linear)>;

// What an optimizer records its step with. The gradient's norm is already in `control`, a StepControl.
struct Update {
  Recorder& recorder;
  const Request& request;
  const Parameters& parameters;
  Tensor control;
  // Records some work for each of the blocks' matrices, side by side if the plan has tracks. The buffers that one call
  // takes are released after it.
  std::function<void(const RecordMatrix&)> for_each_matrix;
};

struct OptimizerDefinition {
  std::vector<OptimizerState> state;
  // Where the StepControl says `applied`, the recorded step changes the weights and their 16-bit copies. Either way, it
  // leaves the gradient at zero.
  void (*record)(const Update& update) = nullptr;
};

OptimizerDefinition adamw_optimizer();
OptimizerDefinition muon_optimizer();

// AdamW for some of the roles, so that another optimizer can leave those to it.
std::vector<OptimizerState> adamw_state(Roles roles);
void record_adamw(const Update& update, Roles roles);

inline OptimizerDefinition optimizer_of(const Request& request) {
  switch (request.optimizer) {
    case Optimizer::adamw:
      return adamw_optimizer();
    case Optimizer::muon:
      return muon_optimizer();
  }
  __builtin_unreachable();
}

}  // namespace spikefit
