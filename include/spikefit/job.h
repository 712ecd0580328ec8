#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spikefit/capacity.h"
#include "spikefit/error.h"
#include "spikefit/request.h"

namespace spikefit {

enum class JobState { starting, running, completed, failed, cancelled, interrupted };

std::string_view to_string(JobState state);

// A training run as the store last saw it. docs/jobs.md explains each field.
struct Job {
  struct Failure {
    ErrorKind kind = ErrorKind::internal;
    std::string message;
    std::string code = "other";  // With `arguments`, as in Message.
    std::vector<Message::Argument> arguments;
  };

  std::string job_id;
  JobState state = JobState::starting;
  Request request;    // With its defaults filled in.
  Capacity capacity;  // The report that last admitted it.
  int64_t step = 0;
  std::optional<int64_t> steps;  // With `epochs`, known once the text is tokenized.
  std::optional<double> train_loss;
  std::optional<double> validation_loss;
  std::optional<double> tokens_per_second;
  std::optional<double> peak_memory_mb;
  std::optional<std::string> model_id;
  std::optional<Failure> error;

  std::optional<std::string> phase;  // What a live job is doing: allocating, tokenizing, training or saving.
  std::optional<double> seconds_left;
  std::optional<int64_t> checkpoint_step;
  std::optional<double> unknown_token_share;
  bool cancel_requested = false;
  std::optional<std::string> out;
  std::string host;
  std::optional<int64_t> worker_pid;
  int64_t created_at = 0;  // Seconds since 1970.
  std::optional<int64_t> ended_at;
  // The model with the lowest validation loss. It is `model_id` if that is the last one, or if nothing was validated.
  std::optional<std::string> best_model_id;
  std::optional<double> best_validation_loss;
  std::optional<int64_t> best_step;
  bool damaged = false;                     // Its record cannot be read, and `error` says why. It can only be deleted.
  std::optional<std::string> text_summary;  // One line on the text that it trains on, and what was left out.
  std::optional<Message> text_summary_message;  // The same line, with its codes.
  // The final validation's loss for each byte of its text. It is set if the job completed and its tokens are lossless.
  std::optional<double> bits_per_byte;

  // The account that last launched it, and the spikefit that ran it. A job of 0.2.0 has neither.
  std::optional<std::string> owner;
  std::optional<std::string> version;

  bool ended() const { return state != JobState::starting && state != JobState::running; }
  bool resumable() const { return ended() && state != JobState::completed && !damaged; }
};

}  // namespace spikefit
