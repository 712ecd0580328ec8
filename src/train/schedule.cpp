#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

#include "base/error.h"
#include "base/spelling.h"
#include "memory/tensor.h"
#include "request/request.h"

namespace spikefit {
namespace {

// A forward pass costs a third of a step, so validating one batch for every 7 steps adds about 5%.
constexpr int64_t kStepsPerValidatedBatch = 7;
// One batch for every 35 steps adds under 1%.
constexpr int64_t kStepsPerRevalidatedBatch = 35;
constexpr int64_t kFewestValidatedBatches = 4;
constexpr int64_t kValidationsPerRun = 20;
constexpr int64_t kMostValidationsPerRun = 1000;

// The factor makes 0.29 of 100 tokens 29, where the plain product falls just short of it.
int64_t held_out(int64_t tokens, double fraction) {
  return static_cast<int64_t>(static_cast<double>(tokens) * fraction * (1 + 1e-15));
}

int64_t tokens_left(int64_t tokens, int64_t held, int64_t seq_len) {
  if (held > 0 && tokens - held <= seq_len) {
    fail(ErrorKind::invalid_request, "text_too_short_after_split",
         "The text is too short: seq_len {seq_len} needs {needed} tokens to train on, and it has {tokens} after "
         "{held} are held out for validation.",
         with_commas(seq_len), with_commas(seq_len + 1), with_commas(tokens - held), with_commas(held));
  }
  if (whole_windows(tokens, seq_len) == 0) {
    fail(ErrorKind::invalid_request, "text_too_short",
         "The text is too short: seq_len {seq_len} needs {needed} tokens, and it has {tokens}.", with_commas(seq_len),
         with_commas(seq_len + 1), with_commas(tokens));
  }
  return tokens - held;
}

// Everything that a run's WindowOrder follows from.
auto order_inputs(const Request& request) {
  return std::tuple(request.dataset, request.validation_dataset ? 0 : request.validation_fraction, request.seq_len,
                    request.seed);
}

int64_t count_steps(const Request& request, int64_t training_tokens) {
  if (!request.epochs) return with_defaults(request, Device::cpu).steps.value();
  return *request.epochs * divide_up(training_tokens, request.batch_size * request.seq_len);
}

}  // namespace

Schedule::Schedule(const Request& request, int64_t tokens, std::optional<int64_t> validation_tokens)
    : request_(request),
      training_tokens_(
          tokens_left(tokens, validation_tokens ? 0 : held_out(tokens, request.validation_fraction), request.seq_len)),
      order_(training_tokens_, request.seq_len, request.seed),
      steps_(count_steps(request, training_tokens_)),
      warmup_steps_(request.warmup_steps.value_or(default_warmup_steps(steps_))),
      final_windows_(std::min(whole_windows(validation_tokens.value_or(tokens - training_tokens_), request.seq_len),
                              request.eval_tokens / request.seq_len)) {
  if (validation_tokens && final_windows_ == 0) {
    fail_field("validation_dataset", "validation_text_too_short",
               "The validation text is too short: seq_len {seq_len} needs {needed} tokens, and it has {tokens}.",
               with_commas(request.seq_len), with_commas(request.seq_len + 1), with_commas(*validation_tokens));
  }
  // A checkpoint that was asked for by step is validated too, so that the best can be told.
  const int64_t wanted_gap = request.eval_every.value_or(steps_ / kValidationsPerRun);
  const int64_t gap = std::min({wanted_gap, request.checkpoint_every.value_or(wanted_gap), int64_t{1} << 32});
  const int64_t batches = std::max(gap / kStepsPerValidatedBatch, kFewestValidatedBatches);
  interim_windows_ = std::min(batches * request.batch_size, final_windows_);

  const int64_t affordable_gap = divide_up(interim_windows_, request.batch_size) * kStepsPerValidatedBatch;
  const int64_t default_gap = std::max({affordable_gap, steps_ / kMostValidationsPerRun, int64_t{1}});
  eval_every_ = request.eval_every.value_or(divide_up(default_gap, 10) * 10);
}

double Schedule::learning_rate(int64_t step) const {
  if (step <= warmup_steps_) {
    return request_.learning_rate * (static_cast<double>(step) / static_cast<double>(warmup_steps_));
  }
  const double done = static_cast<double>(step - 1 - warmup_steps_) / static_cast<double>(steps_ - warmup_steps_);
  return request_.learning_rate * (0.1 + 0.45 * (1 + std::cos(std::numbers::pi * done)));
}

void Schedule::continue_from(const Request& base, int64_t position) {
  // The rest of the base's epoch is what it has not read. A run that counts epochs, or cuts its windows otherwise,
  // starts a new epoch instead, so that it reads every window once.
  const bool same_epoch = !request_.epochs && order_inputs(request_) == order_inputs(base);
  first_position_ = same_epoch ? position : order_.next_epoch(position);
}

int64_t Schedule::validation_start(int64_t index, int64_t count) const {
  return static_cast<int64_t>(static_cast<__int128_t>(index) * final_windows_ / count) * request_.seq_len;
}

bool Schedule::affords_second_validation() const {
  return divide_up(final_windows_, request_.batch_size) * kStepsPerRevalidatedBatch <= steps_;
}

}  // namespace spikefit
