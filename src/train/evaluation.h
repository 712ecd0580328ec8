#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/engine.h"
#include "text/datasets/token_view.h"

// Scores every token of a text but its first, on an engine for evaluation.
//
// A window starts every `stride` tokens, and predicts up to the engine's `seq_len`; the last one may be shorter. Each
// token is scored by the first window that reaches it. `stride` is from 1 to `seq_len`, which is its default.
namespace spikefit {

struct WindowScores {
  int64_t tokens = 0;  // Those predicted.
  double loss = 0;     // Nats per token.
  Activity activity;   // The mean over all the tokens of all the windows.
};

// Fails as `invalid_request` for a text with no token to predict.
void require_two_tokens(int64_t tokens);

WindowScores evaluate_windows(Engine& engine, const TokenView& tokens, std::optional<int64_t> stride = {});

// Scores many documents, each by itself. It runs windows of like length together, so that little is padding.
class DocumentScorer {
 public:
  struct Result {
    double log_likelihood = 0;
    int64_t tokens = 0;  // Those predicted.
  };

  explicit DocumentScorer(Engine& engine, std::optional<int64_t> stride = {});

  void add(std::span<const int32_t> document);
  // A result for each document, in the order of add().
  std::vector<Result> finish();

 private:
  struct Waiting {
    size_t document;
    int64_t start;  // In `tokens_`.
    int64_t length;
    int64_t overlap;
  };

  void score_waiting();

  Engine& engine_;
  int64_t stride_;
  std::vector<int32_t> tokens_;  // Of the windows that are waiting, end to end.
  std::vector<Waiting> waiting_;
  std::vector<Result> results_;
};

}  // namespace spikefit
