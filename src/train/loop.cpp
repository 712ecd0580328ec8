#include "train/loop.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "train/best_weights.h"
#include "train/checkpoints.h"
#include "train/ranks/team.h"
#include "train/schedule.h"
#include "train/stopwatch.h"

namespace spikefit {
namespace {

// A guess at the time of a run's first checkpoint. Later ones go by the time that the last one took.
constexpr double kSavedParametersPerSecond = 20e6;

// Steps per second. The first step warms caches up, so it counts only while it is the only one.
class Pace {
 public:
  void add(double seconds) {
    if (count_ == 1 && !std::exchange(warm_, true)) count_ = 0;
    total_ = (count_ == 0 ? 0 : total_) + seconds;
    recent_[count_++ % recent_.size()] = seconds;
  }
  double overall() const { return count_ == 0 ? 0 : static_cast<double>(count_) / total_; }
  double recent() const {
    return static_cast<double>(std::min(count_, recent_.size())) / std::reduce(recent_.begin(), recent_.end());
  }

 private:
  std::array<double, 32> recent_{};
  size_t count_ = 0;
  double total_ = 0;
  bool warm_ = false;
};

// Every rank has the same steps and validations. Only the leader's windows are ever read.
Schedule shared_schedule(const Request& request, const TrainingRun& run, Team& team) {
  const int64_t tokens = team.agree(run.tokens.count);
  const int64_t validation_tokens = team.agree(run.validation ? run.validation->count : -1);
  try {
    Schedule schedule(request, tokens, validation_tokens < 0 ? std::nullopt : std::optional(validation_tokens));
    if (run.base_model) schedule.continue_from(run.base_model->config().request, run.base_model->config().windows_read);
    return schedule;
  } catch (const Error& error) {
    throw JointFailure(error);
  }
}

class Loop {
 public:
  Loop(Engine& engine, const TrainingRun& run, ProgressSink& sink, GradientReducer* reducer)
      : engine_(engine),
        request_(engine.spec().request),
        run_(run),
        sink_(sink),
        team_(engine, reducer),
        schedule_(shared_schedule(request_, run, team_)),
        validation_text_(run.validation.value_or(
            run.tokens.slice(schedule_.training_tokens(), run.tokens.count - schedule_.training_tokens()))),
        state_{.request = request_, .vocab_size = engine.spec().vocab_size, .parent_model = request_.base_model_id} {}

  TrainingOutcome run() {
    start();
    attempt([&] { sink_.on_start(state_.step, schedule_.steps()); });
    // A run that was stopped during its final validation has only that left.
    if (state_.step == schedule_.steps()) validate(schedule_.final_windows());
    while (state_.step < schedule_.steps() && !stopping_) {
      const bool checkpoint_due = vote();
      if (stopping_) break;
      if (checkpoint_due) on_leader([&] { checkpoint(); });
      step();
    }
    if (stopping_) {
      on_leader([&] {
        checkpoint();
        save_best_model();
      });
    } else {
      save_models();
    }
    if (failure_) throw JointFailure(*failure_);
    return {.completed = !stopping_,
            .step = state_.step,
            .steps = schedule_.steps(),
            .train_loss = state_.train_loss,
            .validation_loss = latest_validation_,
            .tokens_per_second = pace_.overall() * batch_tokens()};
  }

 private:
  double batch_tokens() const { return static_cast<double>(request_.batch_size * request_.seq_len); }
  bool validates_after(int64_t step) const {
    return schedule_.final_windows() > 0 && step % schedule_.eval_every() == 0;
  }

  // For work that only some ranks do. A failure stops them all at the next vote, and nothing more is saved.
  template <typename Work>
  void attempt(const Work& work) {
    try {
      if (!failure_) work();
    } catch (const Error& error) {
      failure_.emplace(error);
    }
  }

  template <typename Work>
  void on_leader(const Work& work) {
    if (team_.leads()) attempt(work);
  }

  double vote_to_stop() { return failure_ || sink_.should_stop() ? 1 : 0; }

  void load_first_weights() {
    // A killed run may have left folders half written.
    for (const fs::path& path : entries_of(run_.checkpoints)) {
      if (is_partial(path)) remove_tree(path);
    }
    if (const std::optional<fs::path> last = last_checkpoint(run_.checkpoints)) {
      resume_from(*last);
    } else if (run_.base_model) {
      run_.base_model->load_weights(engine_);
    } else {
      engine_.initialize();
    }
    best_.emplace(run_.checkpoints, run_.attachments, run_.free_drafting_seconds);
  }

  void start() {
    on_leader([&] { load_first_weights(); });
    saved_step_ = state_.step = team_.agree(failure_ ? -1 : state_.step);
    if (state_.step < 0) throw JointFailure(failure_.value_or(Error(ErrorKind::internal, "Rank 0 has no weights.")));
    team_.share(Slot::weights);
    if (state_.step > 0) {
      for (const OptimizerSlot& state : engine_.optimizer_slots()) team_.share(state.slot);
    }
    since_start_ = {};
    plan_checkpoint(static_cast<double>(engine_.footprint().parameters) / kSavedParametersPerSecond);
  }

  void resume_from(const fs::path& path) {
    try {
      const ModelFolder last(path);
      if (last.config().request != request_ || last.config().step > schedule_.steps()) {
        fail(ErrorKind::conflict, "checkpoint_of_other_request", "{path} is a checkpoint of another request.",
             path.string());
      }
      last.load_weights(engine_);
      last.load_optimizer(engine_);
      state_ = last.config();
      latest_validation_ = state_.validation_loss;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::damaged) throw;
      fail(ErrorKind::damaged, "checkpoint_damaged",
           "{cause} Move that checkpoint's folder away to resume from before it.", error.message());
    }
  }

  // Every rank learns whether any was asked to stop. Returns whether any wants a checkpoint now.
  bool vote() {
    const bool timed = team_.leads() && !request_.checkpoint_every && since_start_.seconds() >= next_checkpoint_;
    std::array<double, 2> votes = {vote_to_stop(), sink_.wants_checkpoint() || timed ? 1. : 0.};
    team_.sum(votes);
    stopping_ = votes[0] > 0;
    return votes[1] > 0;
  }

  void step() {
    const int64_t step = state_.step + 1;
    const double rate = schedule_.learning_rate(step);
    const Stopwatch stepping;
    team_.compute_gradient(step, [this, step](int64_t index, std::span<int32_t> window) {
      run_.tokens.copy(schedule_.window_start(step, index), window);
    });
    const StepResult result = team_.update(step, rate);
    if (!result.applied) diverge(step, std::isfinite(result.loss) ? "gradient_norm" : "train_loss");
    pace_.add(stepping.seconds());
    state_.step = step;
    state_.windows_read = schedule_.windows_read(step);
    state_.train_loss = result.loss;
    state_.validation_loss.reset();

    const bool last = step == schedule_.steps();
    const bool counted_checkpoint = request_.checkpoint_every && step % *request_.checkpoint_every == 0;
    const bool reported = last || validates_after(step);
    if (reported || counted_checkpoint) validate(last ? schedule_.final_windows() : schedule_.interim_windows());
    const StepReport report{.step = step,
                            .steps = schedule_.steps(),
                            .train_loss = result.loss,
                            .gradient_norm = result.gradient_norm,
                            .learning_rate = rate,
                            .tokens_per_second = pace_.recent() * batch_tokens(),
                            .validation_loss = reported ? state_.validation_loss : std::nullopt};
    attempt([&] { sink_.on_step(report, engine_); });
    if (!last) on_leader([&] { counted_checkpoint ? checkpoint() : best_->offer(engine_, state_); });
  }

  // The mean loss of the engine's weights, a batch at a time. If it `may_stop` and is asked to, there is no figure.
  std::optional<double> validation_loss(int64_t windows, bool may_stop) {
    double loss = 0;
    for (int64_t first = 0; first < windows; first += request_.batch_size) {
      const auto batch = [&](int64_t index, std::span<int32_t> window) {
        validation_text_.copy(schedule_.validation_start(first + index, windows), window);
      };
      std::array<double, 2> sums = {team_.evaluate(std::min(request_.batch_size, windows - first), std::cref(batch)),
                                    may_stop ? vote_to_stop() : 0};
      team_.sum(sums);
      loss += sums[0];
      if (!std::isfinite(loss)) diverge(state_.step, "validation_loss");
      stopping_ = sums[1] > 0;
      if (stopping_) return {};
    }
    if (windows == 0) return {};
    return loss / static_cast<double>(windows * request_.seq_len);
  }

  void validate(int64_t windows) {
    if (const auto loss = validation_loss(windows, true)) latest_validation_ = state_.validation_loss = loss;
  }

  void plan_checkpoint(double seconds_to_save) {
    const double now = since_start_.seconds();
    next_checkpoint_ = now + checkpoint_interval(now, seconds_to_save, run_.checkpoint_seconds);
  }

  void checkpoint() {
    if (state_.step == saved_step_) return;
    const Stopwatch saving;
    sink_.before_checkpoint();
    best_->checkpoint(engine_, state_);
    saved_step_ = state_.step;
    plan_checkpoint(saving.seconds());
    sink_.on_checkpoint(state_.step);
  }

  // Saves the last weights as the model, and the best ones too if they are better. The model comes last, because a
  // run that has one is never resumed.
  void save_models() {
    std::optional<ModelDraft> last;
    on_leader([&] { last.emplace(engine_, state_, run_.model); });
    if (best_beats_last()) {
      const bool sampled = schedule_.interim_windows() < schedule_.final_windows();
      if (sampled) {
        save_best_model_validated_in_full();
      } else if (team_.leads()) {
        attempt([&] { save_best_model(); });
      }
    }
    // A failure with the best weights must not lose the last ones too.
    const std::optional<Error> failure = std::exchange(failure_, {});
    if (last) attempt([&] { last->commit(run_.attachments); });
    if (failure) failure_ = failure;
  }

  // Compares the two on the same windows: those of the interim validations.
  bool best_beats_last() {
    if (!leader_says(!failure_ && best_ && best_->loss())) return false;
    const bool sampled = schedule_.interim_windows() < schedule_.final_windows();
    const auto last = sampled ? validation_loss(schedule_.interim_windows(), false) : state_.validation_loss;
    // A smaller lead on a sample is mostly noise, and is not worth a dear second validation.
    const double least_lead = sampled && !schedule_.affords_second_validation() ? 0.01 : 0;
    return leader_says(best_ && last && *best_->loss() + least_lead < *last);
  }

  bool leader_says(bool holds) { return team_.agree(holds ? 1 : 0) == 1; }

  void save_best_model() {
    if (!best_->loss()) return;
    const ModelFolder best = best_->saved();
    const fs::path model = best_model_path(run_.model, best.config().step);
    if (!fs::exists(model)) best.copy_to(model);
  }

  // Gives the best weights a loss that can be compared with the last ones'. It overwrites the engine's weights.
  void save_best_model_validated_in_full() {
    ModelConfig config;
    on_leader([&] {
      const ModelFolder best = best_->saved();
      best.load_weights(engine_);
      config = best.config();
    });
    if (!leader_says(!failure_)) return;
    team_.share(Slot::weights);
    config.validation_loss = validation_loss(schedule_.final_windows(), false);
    on_leader([&] {
      const fs::path model = best_model_path(run_.model, config.step);
      if (config.validation_loss < state_.validation_loss && !fs::exists(model)) {
        save_model(engine_, config, run_.attachments, model);
      }
    });
  }

  [[noreturn]] void diverge(int64_t step, const char* metric) {
    on_leader([&] { save_best_model(); });
    throw JointFailure(
        ErrorKind::diverged,
        message("diverged", "Training diverged at step {step}: {metric} is not finite. Try a lower learning_rate.",
                step, metric));
  }

  Engine& engine_;
  const Request& request_;
  const TrainingRun& run_;
  ProgressSink& sink_;
  Team team_;
  const Schedule schedule_;
  const TokenView validation_text_;
  std::optional<BestWeights> best_;  // Only the leader has them.
  ModelConfig state_;                // Of the weights as they are now.
  std::optional<double> latest_validation_;
  Pace pace_;
  bool stopping_ = false;
  std::optional<Error> failure_;
  int64_t saved_step_ = 0;
  Stopwatch since_start_;
  double next_checkpoint_ = 0;  // In seconds since the start.
};

}  // namespace

TrainingOutcome run_training(Engine& engine, const TrainingRun& run, ProgressSink& sink, GradientReducer* reducer) {
  return Loop(engine, run, sink, reducer).run();
}

}  // namespace spikefit
