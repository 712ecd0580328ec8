#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "train/model_folder/model_folder.h"
#include "train/stopwatch.h"

namespace spikefit {

// Keeps the weights that had a run's lowest interim validation loss, in its folder of checkpoints. They take no
// memory. Each improvement is written as a draft, which waits for no disk, and is made durable with the next
// checkpoint.
class BestWeights {
 public:
  // Starts from the best that the folder already holds. Drafts may take `free_seconds`, or 2% of the time since now.
  BestWeights(fs::path checkpoints, const Attachments& attachments, double free_seconds);

  // Empty until some weights have been validated.
  const std::optional<double>& loss() const { return loss_; }
  // Keeps the engine's weights if their validation loss is the lowest yet, and there is time to write them.
  void offer(const Engine& engine, const ModelConfig& config);
  // Saves a checkpoint, after which the best weights outlast this process too.
  void checkpoint(const Engine& engine, const ModelConfig& config);
  // The best weights, on disk. loss() must be set.
  ModelFolder saved();

 private:
  void commit_draft();
  void find_saved();

  fs::path folder_;
  const Attachments& attachments_;
  double free_seconds_;
  Stopwatch since_start_;
  double drafting_seconds_ = 0;
  double last_draft_seconds_ = 0;
  std::optional<double> loss_;
  std::unique_ptr<ModelDraft> draft_;  // Has the best weights if it is set; otherwise `saved_` has them.
  fs::path saved_;
};

// Where a run's best weights go as a model, if they are not its last: beside the model, with the step in the name.
fs::path best_model_path(const fs::path& model, int64_t step);
// Those that exist, by step. A run that was stopped and resumed may have made several, of which the last is the best.
std::vector<fs::path> best_models(const fs::path& model);

}  // namespace spikefit
