#pragma once

#include <cstdint>

#include "spikefit/request.h"

namespace spikefit {

// What a request does with a text of some length: the split, the steps, and which windows each step reads.
class Schedule {
 public:
  // Fails as `invalid_request` where the text, less its held-out end, is too short for one window.
  Schedule(const Request& request, int64_t tokens);

  int64_t steps() const { return steps_; }
  // Steps count from 1.
  double learning_rate(int64_t step) const;
  // The first token of one of a step's `batch_size` windows.
  int64_t window_start(int64_t step, int64_t index) const;

  // The final validation reads the held-out text's first whole windows, up to `eval_tokens`. It may have none.
  int64_t final_windows() const { return final_windows_; }
  // Those before it all read the same sample of these.
  int64_t interim_windows() const { return interim_windows_; }
  int64_t eval_every() const { return eval_every_; }
  // The first token of one of `count` windows that are spread evenly over the final validation's.
  int64_t validation_start(int64_t index, int64_t count) const;

 private:
  Request request_;
  int64_t training_tokens_;
  int64_t steps_;
  int64_t warmup_steps_;
  int64_t final_windows_;
  int64_t interim_windows_;
  int64_t eval_every_;
};

// The consecutive whole windows in a text. Each window's last token is the next one's first.
constexpr int64_t whole_windows(int64_t tokens, int64_t seq_len) { return tokens > 0 ? (tokens - 1) / seq_len : 0; }

}  // namespace spikefit
