#pragma once

#include "model/engine.h"
#include "text/datasets/token_view.h"
#include "train/schedule.h"

namespace spikefit {

struct WindowScores {
  int64_t windows = 0;
  int64_t tokens = 0;  // Those predicted: the text's second, and on to the end of the last whole window.
  double loss = 0;     // Nats per token.
  Activity activity;
};

// Scores the text's consecutive whole windows of the engine's `seq_len`. `on_progress` is told the windows done.
WindowScores evaluate_windows(Engine& engine, const TokenView& tokens,
                              const std::function<void(int64_t done, int64_t windows)>& on_progress = {});

}  // namespace spikefit
