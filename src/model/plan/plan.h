#pragma once

#include "model/plan/stack.h"

namespace spikefit {

// The programs of a plan. Those that its purpose has no use for are empty.
enum class Task {
  refresh,  // Makes the weights' copies.
  gradient,
  update,
  evaluate,      // `evaluation_windows` windows.
  evaluate_one,  // One window, for those that are left over. Empty where `evaluation_windows` is 1.
  feed,
  logits,
  restart,
};
inline constexpr size_t kTasks = static_cast<size_t>(Task::restart) + 1;

// The record of all that a Spec will run, with every buffer's place in one allocation.
class Plan {
 public:
  // A capacity query needs only the sizes, and so keeps no operation. An engine needs the programs too.
  enum class Keep { sizes, programs };

  Plan(const Spec& spec, Keep keep);

  Footprint footprint() const;
  Bytes bytes() const { return planner_.peak().total; }
  Program& program(Task task) { return programs_[static_cast<size_t>(task)]; }

  // A plan for evaluation also runs windows that are shorter than `seq_len`, and more of them at once, in the same
  // buffers. These give the most windows of a length, where their tokens go, and the program that fills `token_losses`.
  int64_t windows_at_once(int64_t length) const { return track_count_ * (track_tokens_ / length); }
  Tensor scored_windows(int64_t count, int64_t length) const { return scored_tokens_.view(0, count, length + 1); }
  Program record_token_losses(int64_t count, int64_t length);

 private:
  // Some windows, and how many tokens their buffers have room for.
  struct Slice {
    op::Windows windows;
    int64_t tokens;
    int64_t first_window;  // Among this process's windows, in the first repeat.
  };

  Recorder record(Task task, int64_t repeats = 1);
  void record_weights();
  void record_batches();
  void record_gradient(Recorder recorder, const Slice& slice, bool last);
  void record_evaluation(Recorder recorder, const Slice& slice, const Tracks& tracks, const Tensor& losses = {});
  void list_layers(const Layers& layers);
  void record_generation();

  Spec spec_;
  Keep keep_;
  int64_t track_count_;
  std::unique_ptr<Layout> layout_;
  std::unique_ptr<Layout> track_layout_;
  Planner planner_;
  Tracks tracks_;
  int64_t track_tokens_ = 0;
  Tensor scored_tokens_;
  std::array<Program, kTasks> programs_;

 public:
  Parameters parameters;
  Tensor workspace;
  Tensor control;       // A StepControl.
  Tensor dropout_step;  // A DropoutStep; absent without dropout.
  Tensor tokens;        // i32 (windows, seq_len + 1). Generation: the token, an unused next token, then its position.
  Tensor spike_counts;  // i64, by SpikeLayer.
  Tensor evaluation_loss;  // Of the last evaluate or evaluate_one.
  Tensor token_losses;     // For evaluation only: a row for each token of a slice.
  Tensor logits;
  int64_t evaluation_windows = 1;
  std::vector<SpikeLayer> spike_layers;
  std::vector<CountedPart> counted_parts;
};

}  // namespace spikefit
