#include "train/loop.h"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "train/checkpoints.h"
#include "train/ranks/team.h"
#include "train/schedule.h"

namespace spikefit {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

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

Schedule shared_schedule(const Request& request, int64_t tokens) {
  try {
    return {request, tokens};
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
        team_(engine, run.tokens, reducer),
        schedule_(shared_schedule(request_, team_.agree(run.tokens.count))),
        state_{.request = request_, .vocab_size = engine.spec().vocab_size, .parent_model = request_.base_model_id} {}

  TrainingOutcome run() {
    start();
    attempt([&] { sink_.on_start(state_.step, schedule_.steps()); });
    // A run that was stopped during its final validation has only that left.
    if (state_.step == schedule_.steps()) validate(schedule_.final_windows());
    while (state_.step < schedule_.steps() && !stopping_) {
      const bool timed_checkpoint = confer();
      if (!stopping_) step(timed_checkpoint);
    }
    if (team_.leads())
      attempt([&] { stopping_ ? checkpoint() : save_model(engine_, state_, run_.attachments, run_.model); });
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

  double vote_to_stop() { return failure_ || sink_.should_stop() ? 1 : 0; }

  void load_first_weights() {
    if (const std::optional<fs::path> last = last_checkpoint(run_.checkpoints)) {
      resume_from(*last);
    } else if (run_.base_model) {
      run_.base_model->load_weights(engine_);
    } else {
      engine_.initialize();
    }
  }

  void start() {
    if (team_.leads()) attempt([&] { load_first_weights(); });
    saved_step_ = state_.step = team_.agree(failure_ ? -1 : state_.step);
    if (state_.step < 0) throw JointFailure(failure_.value_or(Error(ErrorKind::internal, "Rank 0 has no weights.")));
    team_.share(Slot::weights);
    if (state_.step > 0) {
      team_.share(Slot::first_moment);
      team_.share(Slot::second_moment);
    }
    saved_at_ = validated_save_at_ = Clock::now();
  }

  void resume_from(const fs::path& path) {
    try {
      const ModelFolder last(path);
      if (last.config().request != request_ || last.config().step > schedule_.steps()) {
        fail_uncoded(ErrorKind::conflict, "{} is a checkpoint of another request.", path.string());
      }
      last.load_weights(engine_);
      last.load_optimizer(engine_);
      state_ = last.config();
      latest_validation_ = state_.validation_loss;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::damaged) throw;
      fail_uncoded(ErrorKind::damaged, "{} Move that checkpoint's folder away to resume from before it.", error.what());
    }
  }

  // Every rank learns whether any was asked to stop, and whether the leader's clock wants a checkpoint after the next
  // step. One that follows a validation can be ranked, so it may come a little early.
  bool confer() {
    const double period = run_.checkpoint_seconds;
    const bool due = seconds_since(saved_at_) >= period ||
                     (validates_after(state_.step + 1) && seconds_since(validated_save_at_) >= 0.8 * period);
    std::array<double, 2> votes = {vote_to_stop(), team_.leads() && due ? 1. : 0.};
    team_.sum(votes);
    stopping_ = votes[0] > 0;
    return votes[1] > 0 && !request_.checkpoint_every;
  }

  void step(bool timed_checkpoint) {
    const int64_t step = state_.step + 1;
    const double rate = schedule_.learning_rate(step);
    const Clock::time_point began = Clock::now();
    team_.compute_gradient([this, step](int64_t index) { return schedule_.window_start(step, index); });
    const StepResult result = engine_.update(step, rate);
    if (!result.applied) diverge(step, std::isfinite(result.loss) ? "gradient norm" : "loss");
    pace_.add(seconds_since(began));
    state_.step = step;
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
    attempt([&] {
      sink_.on_step(report, engine_);
      if (team_.leads() && !last && (counted_checkpoint || timed_checkpoint)) checkpoint();
    });
  }

  // A batch at a time, so that a stop need not wait for the end. It then leaves no figure.
  void validate(int64_t windows) {
    double loss = 0;
    for (int64_t first = 0; first < windows; first += request_.batch_size) {
      const auto starts = [&](int64_t index) { return schedule_.validation_start(first + index, windows); };
      std::array<double, 2> sums = {team_.evaluate(std::min(request_.batch_size, windows - first), std::cref(starts)),
                                    vote_to_stop()};
      team_.sum(sums);
      loss += sums[0];
      if (!std::isfinite(loss)) diverge(state_.step, "validation loss");
      stopping_ = sums[1] > 0;
      if (stopping_) return;
    }
    if (windows == 0) return;
    latest_validation_ = state_.validation_loss = loss / static_cast<double>(windows * request_.seq_len);
  }

  void checkpoint() {
    if (state_.step == saved_step_) return;
    sink_.before_checkpoint();
    save_checkpoint(engine_, state_, run_.attachments, run_.checkpoints);
    saved_step_ = state_.step;
    saved_at_ = Clock::now();
    if (state_.validation_loss) validated_save_at_ = saved_at_;
    sink_.on_checkpoint(state_.step);
  }

  [[noreturn]] static void diverge(int64_t step, const char* figure) {
    throw JointFailure(
        ErrorKind::diverged,
        fmt::format("Training diverged at step {}: the {} is not finite. Try a lower learning_rate.", step, figure));
  }

  Engine& engine_;
  const Request& request_;
  const TrainingRun& run_;
  ProgressSink& sink_;
  Team team_;
  const Schedule schedule_;
  ModelConfig state_;  // Of the weights as they are now.
  std::optional<double> latest_validation_;
  Pace pace_;
  bool stopping_ = false;
  std::optional<Error> failure_;
  int64_t saved_step_ = 0;
  Clock::time_point saved_at_;
  Clock::time_point validated_save_at_;
};

}  // namespace

TrainingOutcome run_training(Engine& engine, const TrainingRun& run, ProgressSink& sink, GradientReducer* reducer) {
  return Loop(engine, run, sink, reducer).run();
}

}  // namespace spikefit
