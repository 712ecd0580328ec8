#pragma once

#include <string>
#include <vector>

#include "request/request.h"
#include "support/fails.h"
#include "support/scratch_folder.h"
#include "train/checkpoints.h"
#include "train/loop.h"

namespace spikefit {

inline Request tiny_request(Architecture architecture = Architecture::dense_chronospike) {
  return with_defaults({.architecture = architecture,
                        .d_model = 24,
                        .n_heads = 2,
                        .time_steps = 2,
                        .batch_size = 4,
                        .seq_len = 12,
                        .learning_rate = 0.01,
                        .steps = 20},
                       Device::cpu);
}

inline std::string bytes_of(const fs::path& file) { return read_file(file, size_t{1} << 26); }

template <typename Ids>
TokenView view_of(const Ids& ids) {
  const auto read = [bytes = std::as_bytes(std::span(ids))](int64_t offset, std::span<std::byte> out) {
    ASSERT_LE(offset + out.size(), bytes.size());
    std::ranges::copy(bytes.subspan(offset, out.size()), out.begin());
  };
  return {read, std::ssize(ids), sizeof ids[0]};
}

// A run on a few lines of text, in a folder of its own, that keeps what it is told.
struct TinyRun : ProgressSink {
  explicit TinyRun(Request request = tiny_request()) : request(std::move(request)) {
    for (int i = 0; i < 60; ++i) text += "neuron " + std::to_string(i % 7) + " leaks, then fires.\n";
  }

  TokenView tokens() const { return view_of(text); }

  // With a new engine each time, as a new process would.
  TrainingOutcome train() {
    Engine engine({.request = request});
    run.tokens = tokens();
    return run_training(engine, run, *this);
  }

  std::string weights() const { return bytes_of(run.model / "model.safetensors"); }

  std::vector<int64_t> kept_steps() const {
    std::vector<int64_t> steps;
    for (const fs::path& path : list_checkpoints(run.checkpoints)) steps.push_back(ModelFolder(path).config().step);
    return steps;
  }

  void on_step(const StepReport& report, const Engine&) override {
    reports.push_back(report);
    if (after_step) after_step(report.step);
  }
  bool should_stop() override { return stop_when && stop_when(); }
  bool wants_checkpoint() override { return std::exchange(checkpoint_wanted, false); }

  Request request;
  std::string text;
  ScratchFolder folder;
  TrainingRun run{.checkpoints = folder / "checkpoints", .model = folder / "model", .free_drafting_seconds = 1e9};
  std::vector<StepReport> reports;
  std::function<void(int64_t)> after_step;
  std::function<bool()> stop_when;
  bool checkpoint_wanted = false;
};

}  // namespace spikefit
