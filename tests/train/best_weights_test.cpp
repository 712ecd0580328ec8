#include "train/best_weights.h"

#include <algorithm>
#include <cmath>

#include "tiny_run.h"
#include "train/evaluation.h"

namespace spikefit {
namespace {

// Its validation text has the training text's letters in another order, so the loss on it falls and then rises.
struct OverfittingRun : TinyRun {
  OverfittingRun(int64_t validation_windows, int64_t steps) {
    request.steps = steps;
    request.warmup_steps = 0;
    request.eval_every = 4;
    backwards.assign(text.rbegin(), text.rbegin() + validation_windows * request.seq_len + 1);
    run.validation = view_of(backwards);
  }

  StepReport lowest() const {
    return std::ranges::min(reports, {},
                            [](const StepReport& report) { return report.validation_loss.value_or(INFINITY); });
  }

  ModelFolder best() const { return ModelFolder(best_models(run.model).at(0)); }

  double loss_of(const ModelFolder& model) const {
    Engine engine(model.spec(Purpose::evaluation, Device::cpu, request.seq_len, 1));
    model.load_weights(engine);
    const int64_t validated = (run.validation->count - 1) / request.seq_len * request.seq_len;
    return evaluate_windows(engine, run.validation->slice(0, validated + 1)).loss;
  }

  std::string backwards;
};

TEST(BestWeights, BecomeAModelWhoseLossIsThatOfTheWholeValidationText) {
  // Interim validations read all of 16 windows, but only a sample of 20 or of 100.
  for (const auto& [windows, steps] : {std::pair{16, 60}, {20, 180}, {100, 60}}) {
    OverfittingRun run(windows, steps);
    const double last = run.train().validation_loss.value();
    const ModelFolder best = run.best();
    EXPECT_EQ(best.config().step, run.lowest().step);
    EXPECT_NEAR(run.loss_of(best), best.config().validation_loss.value(), 1e-5);
    EXPECT_LT(run.loss_of(best), last - 0.1);
    EXPECT_NEAR(run.loss_of(ModelFolder(run.run.model)), last, 1e-5);
  }
}

TEST(BestWeights, MakeNoSecondModelWhereTheyAreTheLast) {
  TinyRun run;
  run.request.eval_every = 5;
  run.train();
  EXPECT_TRUE(best_models(run.run.model).empty());
  EXPECT_TRUE(entries_of(run.run.checkpoints).empty());
}

TEST(BestWeights, OutlastAKillAndAreSavedByAStop) {
  struct Killed {};
  OverfittingRun whole(16, 60), killed(16, 60), stopped(16, 60);
  whole.train();
  killed.after_step = [&](int64_t step) {
    killed.checkpoint_wanted = step == 49;
    if (step == 50) throw Killed();
  };
  EXPECT_THROW(killed.train(), Killed);
  killed.after_step = {};
  killed.train();
  stopped.stop_when = [&] { return stopped.reports.size() == 49; };
  EXPECT_FALSE(stopped.train().completed);
  for (const OverfittingRun* run : {&killed, &stopped}) {
    EXPECT_EQ(bytes_of(run->best().path() / "model.safetensors"), bytes_of(whole.best().path() / "model.safetensors"));
  }
}

TEST(BestWeights, AreSavedByARunThatDiverges) {
  OverfittingRun run(16, 60);
  Engine engine({.request = run.request});
  run.after_step = [&](int64_t step) {
    const std::vector<float> infinite(engine.tensors().back().shape.back(), INFINITY);
    if (step == 10) engine.write(engine.tensors().size() - 1, Slot::weights, 0, 1, infinite.data());
  };
  run.run.tokens = run.tokens();
  EXPECT_TRUE(fails(ErrorKind::diverged, "at step 11", [&] { run_training(engine, run.run, run); }));
  EXPECT_EQ(run.best().config().step, run.lowest().step);
}

TEST(BestWeights, AreNotWrittenAgainOnceWritingHasHadItsShareOfTheTime) {
  TinyRun run;
  const Engine engine({.request = run.request});
  BestWeights best(run.run.checkpoints, run.run.attachments, 0);
  int kept = 0;
  for (int step = 1; step <= 200; ++step) {
    best.offer(engine, {.request = run.request, .step = step, .validation_loss = 1.0 / step});
    kept += best.loss() == 1.0 / step ? 1 : 0;
  }
  EXPECT_GT(kept, 0);
  EXPECT_LT(kept, 100);
}

}  // namespace
}  // namespace spikefit
