#pragma once

#include <vector>

#include "model/engine.h"
#include "text/datasets/token_view.h"
#include "train/ranks/reducer.h"

namespace spikefit {

// The ranks of a run as the loop sees them, be they many or one. Only the leader has the text and the files.
class Team {
 public:
  // The first token of the window with this index.
  using Starts = std::function<int64_t(int64_t index)>;

  Team(Engine& engine, TokenView tokens, GradientReducer* reducer);

  bool leads() const { return reducer_ == nullptr || reducer_->rank() == 0; }
  // The leader's value.
  int64_t agree(int64_t value);
  void sum(std::span<double> values);
  // Gives every engine this slot of the leader's.
  void share(Slot slot);

  // Leaves the gradient of a whole batch in every engine.
  void compute_gradient(const Starts& starts);
  // This rank's part of the summed loss of up to `batch_size` windows.
  double evaluate(int64_t count, const Starts& starts);

 private:
  // Hands the windows out, and returns this rank's. The source lasts as long as `starts`, until the next call.
  WindowSource deal(int64_t count, const Starts& starts);

  Engine& engine_;
  TokenView tokens_;
  GradientReducer* reducer_;
  int64_t own_windows_;
  int64_t window_tokens_;
  std::vector<int32_t> dealt_;
};

}  // namespace spikefit
