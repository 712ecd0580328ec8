#pragma once

#include <optional>

#include "text/datasets/token_view.h"
#include "train/model_folder/model_folder.h"
#include "train/ranks/reducer.h"

namespace spikefit {

struct StepReport {
  int64_t step = 0;  // From 1.
  int64_t steps = 0;
  double train_loss = 0;
  double gradient_norm = 0;
  double learning_rate = 0;
  double tokens_per_second = 0;           // Of the recent steps, without validations and checkpoints.
  std::optional<double> validation_loss;  // Only where this step was followed by a validation.
};

// Called on the training thread, between steps.
class ProgressSink {
 public:
  virtual ~ProgressSink() = default;

  // The weights are ready, and `step` of the `steps` are behind them: 0, unless the run resumes.
  virtual void on_start(int64_t /*step*/, int64_t /*steps*/) {}
  // After every step, so keep it cheap. The engine's activity() gives the firing rates.
  virtual void on_step(const StepReport& /*report*/, const Engine& /*engine*/) {}
  virtual void before_checkpoint() {}
  virtual void on_checkpoint(int64_t /*step*/) {}
  // Asked before every step and during validations. True ends the run, with a checkpoint.
  virtual bool should_stop() { return false; }
  // Asked before every step. True, on any rank, saves a checkpoint, and the run goes on.
  virtual bool wants_checkpoint() { return false; }
};

// With a reducer, only rank 0 needs any of these: it sends the weights and each step's windows to the others.
struct TrainingRun {
  TokenView tokens;
  std::optional<TokenView> validation;    // Without it, the end of `tokens` is held out.
  fs::path checkpoints;                   // The run resumes from the last one here, if there is any.
  fs::path model;                         // Where the finished model goes. Its parent must exist.
  std::optional<ModelFolder> base_model;  // Gives the first weights, in place of the seed.
  Attachments attachments;
  double checkpoint_seconds =
      300;  // The longest wait between checkpoints, where the request has no `checkpoint_every`.
  double free_drafting_seconds = 0.25;  // What even the shortest run may spend on keeping its best weights.
};

struct TrainingOutcome {
  bool completed = false;  // Otherwise it was asked to stop.
  int64_t step = 0;
  int64_t steps = 0;
  std::optional<double> train_loss;       // Of the last step.
  std::optional<double> validation_loss;  // Of the final validation; of the latest, if stopped.
  double tokens_per_second = 0;           // Over this call's steps.
};

// The training loop: trains the engine's request, then saves the model. A run whose best weights are not in that model,
// or that is stopped or diverges, also saves them, at best_model_path().
// Fails as `invalid_request` (see Schedule),
// `diverged`, `disk_full` or `damaged`, and every checkpoint is still whole afterwards.
// Those are JointFailures; a rank that has not failed itself may instead return as if it was stopped.
TrainingOutcome run_training(Engine& engine, const TrainingRun& run, ProgressSink& sink,
                             GradientReducer* reducer = nullptr);

}  // namespace spikefit
