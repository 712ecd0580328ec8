#pragma once

#include <vector>

#include "model/engine.h"
#include "train/ranks/reducer.h"

namespace spikefit {

// The ranks of a run as the loop sees them, whether there are many or one. Only the leader has the text and the files.
class Team {
 public:
  Team(Engine& engine, GradientReducer* reducer);

  bool leads() const { return reducer_ == nullptr || reducer_->rank() == 0; }
  // The leader's value.
  int64_t agree(int64_t value);
  void sum(std::span<double> values);
  // Gives every engine this slot of the leader's.
  void share(Slot slot);

  // Leaves the gradient of this step's whole batch in every engine. Only the leader's `batch` is called.
  void compute_gradient(int64_t step, const WindowSource& batch);
  // Engine::update(), but a gradient that has overflowed fp16 is first computed again at a smaller scale.
  StepResult update(int64_t step, double learning_rate);
  // This rank's part of the summed loss of up to `batch_size` windows.
  double evaluate(int64_t count, const WindowSource& batch);

 private:
  // Scatters the leader's windows, and returns this rank's. They last until the next call, and while `batch` does.
  WindowSource scatter(int64_t count, const WindowSource& batch);
  // Empty for a lone rank.
  GradientReady start_sums() const;

  Engine& engine_;
  GradientReducer* reducer_;
  int64_t own_windows_;
  int64_t window_tokens_;
  std::vector<int32_t> scattered_;
};

}  // namespace spikefit
