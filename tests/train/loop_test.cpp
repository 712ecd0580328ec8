#include <malloc.h>
#include <sys/resource.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <set>

#include "tiny_run.h"
#include "train/evaluation.h"
#include "train/sampling/generation.h"

// Every allocation of this program passes through here, those of oneDNN and OpenMP too.
namespace {

std::atomic<size_t> largest_allocation;
std::atomic<int64_t> heap_bytes;

void* noted(void* block, size_t bytes) {
  heap_bytes += static_cast<int64_t>(::malloc_usable_size(block));
  if (bytes > largest_allocation) largest_allocation = bytes;
  return block;
}

void forget(void* block) { heap_bytes -= static_cast<int64_t>(::malloc_usable_size(block)); }

}  // namespace

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);

void* malloc(size_t bytes) noexcept { return noted(__libc_malloc(bytes), bytes); }
void* calloc(size_t count, size_t each) noexcept { return noted(__libc_calloc(count, each), count * each); }
void* memalign(size_t alignment, size_t bytes) noexcept { return noted(__libc_memalign(alignment, bytes), bytes); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return memalign(alignment, bytes); }
int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  *block = memalign(alignment, bytes);
  return *block != nullptr ? 0 : ENOMEM;
}
void* realloc(void* block, size_t bytes) noexcept {
  forget(block);
  return noted(__libc_realloc(block, bytes), bytes);
}
void free(void* block) noexcept {
  forget(block);
  __libc_free(block);
}
}

namespace spikefit {
namespace {

using Steps = std::vector<int64_t>;
constexpr std::array kArchitectures = {Architecture::dense_chronospike, Architecture::sparse_event_memory};

TEST(Loop, TheLossFallsAndTheFinalValidationIsThatOfTheSavedModel) {
  for (const Architecture architecture : kArchitectures) {
    TinyRun run(tiny_request(architecture));
    const TrainingOutcome outcome = run.train();
    ASSERT_TRUE(outcome.completed);
    ASSERT_EQ(run.reports.size(), 20);
    EXPECT_LT(*outcome.train_loss, run.reports[0].train_loss - 1);
    EXPECT_GT(outcome.tokens_per_second, 0);

    const ModelFolder model(run.run.model);
    Engine engine(model.spec(Purpose::evaluation, Device::cpu, 12, 1));
    model.load_weights(engine);
    const int64_t held = run.tokens().count / 10, validated = (held - 1) / 12 * 12;
    const WindowScores scores = evaluate_windows(engine, run.tokens().slice(run.tokens().count - held, validated + 1));
    EXPECT_NEAR(scores.loss, *outcome.validation_loss, 1e-5);
    EXPECT_EQ(model.config().validation_loss, outcome.validation_loss);
    EXPECT_EQ(scores.tokens, validated);
  }
}

TEST(Loop, StepsAndValidationsMakeNoLargeAllocationAndTheHeapDoesNotGrow) {
  for (const Architecture architecture : kArchitectures) {
    for (const Precision precision : {Precision::mixed, Precision::fp32}) {
      TinyRun run(tiny_request(architecture));
      run.request.precision = precision;
      run.request.eval_every = 2;
      run.request.learning_rate = 1e-30;  // Only the first validation finds better weights to write.
      run.reports.reserve(20);
      int64_t growth = 0;
      size_t largest = 0;
      run.after_step = [&](int64_t step) {
        if (step == 3) largest_allocation = 0, growth = -heap_bytes;
        if (step == 20) largest = largest_allocation, growth += heap_bytes;
      };
      run.train();
      EXPECT_LE(largest, 4096);
      EXPECT_LE(growth, 0);
      EXPECT_GT(largest_allocation, 4096) << "saving does allocate, so the hook must have seen it";
    }
  }
}

TEST(Loop, ValidationsAndCheckpointsNeverAffectTheWeights) {
  TinyRun plain, busy;
  busy.request.eval_every = 3;
  busy.request.checkpoint_every = 4;
  EXPECT_EQ(plain.train().validation_loss, busy.train().validation_loss);
  EXPECT_EQ(sha256(plain.weights()), sha256(busy.weights()));
  for (const StepReport& report : busy.reports) {
    EXPECT_EQ(report.validation_loss.has_value(), report.step % 3 == 0 || report.step == 20);
  }
}

TEST(Loop, UnderOneHeldOutWindowThereIsNoValidationLoss) {
  TinyRun run;
  run.request.validation_fraction = 0.005;
  run.request.eval_every = 1;
  EXPECT_EQ(run.train().validation_loss, std::nullopt);
}

TEST(Loop, StoppingAnywhereAndResumingGivesTheSameFiles) {
  for (const Architecture architecture : kArchitectures) {
    TinyRun whole(tiny_request(architecture));
    whole.request.eval_every = 5;
    TinyRun broken(whole.request);
    whole.train();

    // Before the first step, inside validations, and inside the last one.
    int stops = 0;
    for (TrainingOutcome outcome; !outcome.completed; ++stops) {
      broken.stop_when = [&, asked = 0]() mutable { return ++asked > stops % 5; };
      outcome = broken.train();
      if (!outcome.completed && outcome.step > 0) {
        ASSERT_EQ(broken.kept_steps().back(), outcome.step);
      }
    }
    EXPECT_GT(stops, 8);
    EXPECT_EQ(broken.reports.size(), 20);
    EXPECT_EQ(bytes_of(whole.run.model / "artifact_manifest.json"),
              bytes_of(broken.run.model / "artifact_manifest.json"));
  }
}

TEST(Loop, SavesByTheClockUnlessAskedBySteps) {
  TinyRun timed, counted, rare;
  timed.run.checkpoint_seconds = counted.run.checkpoint_seconds = 0;
  timed.request.validation_fraction = counted.request.validation_fraction = 0;
  timed.request.steps = 5;
  counted.request.checkpoint_every = 6;
  for (TinyRun* run : {&timed, &counted, &rare}) run->train();
  EXPECT_EQ(timed.kept_steps(), (Steps{3, 4}));
  EXPECT_EQ(counted.kept_steps(), (Steps{12, 18}));
  EXPECT_EQ(rare.kept_steps(), Steps{});
}

TEST(Loop, RemovesWhatAKilledRunLeftHalfWritten) {
  TinyRun run;
  make_folder(run.run.checkpoints / ".partial-1234" / "inside");
  run.train();
  EXPECT_TRUE(entries_of(run.run.checkpoints).empty());
}

TEST(Loop, ACheckpointCanBeAskedForAndTheRunGoesOn) {
  TinyRun run;
  run.request.checkpoint_every = 100;
  run.after_step = [&](int64_t step) { run.checkpoint_wanted = step == 7; };
  EXPECT_TRUE(run.train().completed);
  EXPECT_EQ(run.kept_steps(), Steps{7});
}

TEST(Loop, TrainingFurtherReadsNewBatchesDownAChainOfModels) {
  std::array<TinyRun, 3> chain;
  std::set<double> losses;
  for (size_t i = 0; i < chain.size(); ++i) {
    chain[i].request.learning_rate = 1e-30;
    if (i > 0) chain[i].run.base_model = ModelFolder(chain[i - 1].run.model);
    chain[i].train();
    for (const StepReport& report : chain[i].reports) losses.insert(report.train_loss);
  }
  EXPECT_EQ(losses.size(), 60);
}

TEST(Loop, ABaseModelGivesTheFirstWeights) {
  TinyRun first, second;
  first.train();
  second.run.base_model = ModelFolder(first.run.model);
  second.request.base_model_id = "first";
  second.train();
  EXPECT_LT(second.reports[0].train_loss, first.reports[0].train_loss - 1);
  EXPECT_EQ(ModelFolder(second.run.model).config().parent_model, "first");
}

TEST(Loop, ADivergedRunSavesNothing) {
  for (const int64_t steps : {1, 20}) {
    TinyRun run;
    run.request.learning_rate = 1e300;
    run.request.steps = steps;
    run.request.validation_fraction = 0;
    run.request.checkpoint_every = 1;
    EXPECT_TRUE(fails(ErrorKind::diverged, "Training diverged", [&] { run.train(); }));
    EXPECT_FALSE(fs::exists(run.run.model));
    EXPECT_EQ(run.kept_steps(), Steps{});
  }
}

TEST(Loop, AFullDiskLeavesTheLastCheckpointWhole) {
  TinyRun whole, cramped;
  whole.train();
  cramped.request.checkpoint_every = 5;
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{4096, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  cramped.after_step = [&](int64_t step) { ::setrlimit(RLIMIT_FSIZE, step == 10 ? &small : &before); };
  const testing::AssertionResult failed = fails(ErrorKind::disk_full, "model.safetensors", [&] { cramped.train(); });
  ::setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_TRUE(failed);
  EXPECT_EQ(std::distance(fs::directory_iterator(cramped.run.checkpoints), {}), 1);

  cramped.after_step = {};
  cramped.train();
  EXPECT_EQ(cramped.reports[10].step, 6);
  EXPECT_EQ(sha256(whole.weights()), sha256(cramped.weights()));
}

TEST(Loop, RefusesACheckpointThatIsDamagedOrAnothers) {
  TinyRun run;
  run.stop_when = [&] { return run.reports.size() == 3; };
  run.train();
  run.request.seed = 1;
  EXPECT_TRUE(fails(ErrorKind::conflict, "another request", [&] { run.train(); }));
  run.request.seed = 0;
  const fs::path moments = *last_checkpoint(run.run.checkpoints) / "second_moment.safetensors";
  std::string bytes = bytes_of(moments);
  bytes[bytes.size() - 4] ^= 1;
  write_file(moments, bytes);
  EXPECT_TRUE(fails(ErrorKind::damaged, moments.string(), [&] { run.train(); }));
}

class Trained : public testing::TestWithParam<Architecture> {
 protected:
  void SetUp() override {
    run_.request.precision = Precision::fp32;
    run_.train();
  }

  std::unique_ptr<Engine> open(Purpose purpose, int64_t seq_len) const {
    const ModelFolder model(run_.run.model);
    auto engine = std::make_unique<Engine>(model.spec(purpose, Device::cpu, seq_len, 1));
    model.load_weights(*engine);
    return engine;
  }

  TinyRun run_{tiny_request(GetParam())};
};
INSTANTIATE_TEST_SUITE_P(Both, Trained, testing::ValuesIn(kArchitectures));

TEST_P(Trained, EvaluationWeighsEveryWindowAlike) {
  const auto engine = open(Purpose::evaluation, 12);
  std::string text;
  while (text.size() < 17000) text += run_.text;
  text += std::string(3000, 'z');
  constexpr int64_t kWindows = 1665;
  const TokenView tokens = view_of(text).slice(0, kWindows * 12 + 1);
  const WindowScores scores = evaluate_windows(*engine, tokens);
  const double loss =
      engine->evaluate(kWindows, [&](int64_t i, std::span<int32_t> window) { tokens.copy(i * 12, window); });
  const Activity at_once = engine->activity();
  EXPECT_NEAR(scores.loss, loss / static_cast<double>(scores.tokens), 1e-4);
  EXPECT_NEAR(scores.activity.synaptic_operations_per_token / at_once.synaptic_operations_per_token, 1, 1e-5);
  EXPECT_NEAR(scores.activity.layers.at(1).firing_rate / at_once.layers.at(1).firing_rate, 1, 1e-5);
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "2 tokens", [&] { evaluate_windows(*engine, tokens.slice(0, 1)); }));
}

TEST_P(Trained, GenerationFollowsItsSeedAndGivesTheLossOfAWholePassPastSeqLen) {
  const std::vector<int32_t> prompt = {'n', 'e', 'u'};
  const auto engine = open(Purpose::generation, 43);
  const auto write = [&](uint64_t seed, size_t stop_at = 0) {
    std::vector<int32_t> tokens = prompt;
    const int64_t made = generate_tokens(*engine, prompt, 40, {.seed = seed}, [&](int32_t token) {
      tokens.push_back(token);
      return tokens.size() != stop_at;
    });
    EXPECT_EQ(made + 3, tokens.size());
    return tokens;
  };
  const std::vector<int32_t> tokens = write(1);
  ASSERT_EQ(tokens.size(), 43);
  EXPECT_NE(write(2), tokens);
  EXPECT_EQ(write(1, 9), std::vector(tokens.begin(), tokens.begin() + 9));

  engine->restart();
  double loss = 0;
  for (size_t i = 0; i < 42; ++i) {
    const std::span<const float> logits = engine->next(tokens[i]);
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    loss += (std::log(total) - logits[tokens[i + 1]]) / 42;
  }
  EXPECT_NEAR(evaluate_windows(*open(Purpose::evaluation, 42), view_of(tokens).slice(0, 43)).loss, loss, 1e-3);

  EXPECT_TRUE(fails(ErrorKind::invalid_request, "at least one", [&] { generate_tokens(*engine, {}, 1, {}, {}); }));
  const std::array<int32_t, 1> unknown = {256};
  EXPECT_TRUE(fails(ErrorKind::invalid_request, "token 256", [&] { generate_tokens(*engine, unknown, 1, {}, {}); }));
}

}  // namespace
}  // namespace spikefit
