#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/random.h"
#include "base/spelling.h"
#include "memory/tensor.h"
#include "request/request.h"

namespace spikefit {
namespace {

// A forward pass costs a third of a step, so validating one batch for every 7 steps adds about 5%.
constexpr int64_t kStepsPerValidatedBatch = 7;
constexpr int64_t kFewestValidatedBatches = 4;
constexpr int64_t kValidationsPerRun = 20;
constexpr int64_t kMostValidationsPerRun = 1000;

// The nudge keeps 0.29 of 100 tokens at 29, where the product alone falls just short.
int64_t held_out(int64_t tokens, double fraction) {
  return static_cast<int64_t>(static_cast<double>(tokens) * fraction * (1 + 1e-15));
}

int64_t training_tokens(const Request& request, int64_t tokens) {
  const int64_t held = held_out(tokens, request.validation_fraction);
  if (tokens - held > request.seq_len) return tokens - held;
  fail_uncoded(ErrorKind::invalid_request,
               "The text is too short: seq_len {} needs {} tokens to train on, and it has {}{}.",
               with_commas(request.seq_len), with_commas(request.seq_len + 1), with_commas(tokens - held),
               held > 0 ? " after " + with_commas(held) + " are held out for validation" : "");
}

int64_t count_steps(const Request& request, int64_t training_tokens) {
  if (!request.epochs) return with_defaults(request, Device::cpu).steps.value();
  return *request.epochs * divide_up(training_tokens, request.batch_size * request.seq_len);
}

}  // namespace

Schedule::Schedule(const Request& request, int64_t tokens)
    : request_(request),
      training_tokens_(training_tokens(request, tokens)),
      steps_(count_steps(request, training_tokens_)),
      warmup_steps_(request.warmup_steps.value_or(default_warmup_steps(steps_))),
      final_windows_(
          std::min(whole_windows(tokens - training_tokens_, request.seq_len), request.eval_tokens / request.seq_len)) {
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

int64_t Schedule::window_start(int64_t step, int64_t index) const {
  return random_below(random_bits(request_.seed, step, index), training_tokens_ - request_.seq_len);
}

int64_t Schedule::validation_start(int64_t index, int64_t count) const {
  const auto window = static_cast<int64_t>(static_cast<__int128_t>(index) * final_windows_ / count);
  return training_tokens_ + window * request_.seq_len;
}

}  // namespace spikefit
