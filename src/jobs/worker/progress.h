#pragma once

#include <chrono>

#include "jobs/worker/job_writer.h"

namespace spikefit::jobs {

// Makes this process's run save a checkpoint before its next step, and go on. It is safe in a signal handler.
void request_checkpoint() noexcept;
// Whether one was requested since the last call.
bool take_checkpoint_request() noexcept;

// Turns the training loop's reports into the job's progress, and lets go of the device's lock.
class Progress : public ProgressSink {
 public:
  Progress(JobWriter& writer, Descriptor device_lock, const std::atomic<bool>& signalled)
      : writer_(writer), device_lock_(std::move(device_lock)), signalled_(signalled) {}

  void on_allocated(const Engine& engine);
  void on_tokenizing();
  void on_start(int64_t step, int64_t steps) override;
  void on_step(const StepReport& report, const Engine& engine) override;
  void before_checkpoint() override;
  void on_checkpoint(int64_t step) override;
  bool should_stop() override { return signalled_ || writer_.cancelled() || writer_.faulted(); }
  bool wants_checkpoint() override { return take_checkpoint_request(); }
  void measure_memory(const Engine& engine);
  // This worker's steps, and their time with the validations and checkpoints between them.
  int64_t steps_taken() const { return steps_taken_; }
  double stepping_seconds() const { return stepping_seconds_; }

 private:
  using Clock = std::chrono::steady_clock;

  JobWriter& writer_;
  Descriptor device_lock_;
  const std::atomic<bool>& signalled_;
  int64_t first_step_ = 0;
  int64_t steps_taken_ = 0;
  double stepping_seconds_ = 0;
  Clock::time_point since_;  // When the current phase began.
  Clock::time_point measured_;
};

}  // namespace spikefit::jobs
