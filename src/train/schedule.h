#pragma once

#include <cstdint>
#include <optional>

#include "spikefit/request.h"
#include "train/window_order.h"

namespace spikefit {

// What a request does with a text of some length: the split, the steps, and which windows each step reads.
class Schedule {
 public:
  // `validation_tokens` is the length of a separate validation text. Without one, the end of the text is held out.
  // Fails as `invalid_request` where the training text, or a separate validation text, is too short for one window.
  Schedule(const Request& request, int64_t tokens, std::optional<int64_t> validation_tokens = {});

  // Makes the run go on to windows that its base model has not read. The base's windows_read() was `position`.
  void continue_from(const Request& base, int64_t position);

  int64_t training_tokens() const { return training_tokens_; }
  int64_t steps() const { return steps_; }
  // Steps count from 1.
  double learning_rate(int64_t step) const;
  // The first token of one of a step's `batch_size` windows.
  int64_t window_start(int64_t step, int64_t index) const { return order_.start(windows_read(step - 1) + index); }
  // The position in the WindowOrder after this step.
  int64_t windows_read(int64_t step) const { return first_position_ + step * request_.batch_size; }

  // The final validation reads the validation text's first whole windows, up to `eval_tokens`. It may have none.
  int64_t final_windows() const { return final_windows_; }
  // The validations before it all read the same sample of those windows.
  int64_t interim_windows() const { return interim_windows_; }
  int64_t eval_every() const { return eval_every_; }
  // Where in the validation text one of `count` windows starts. They are spread evenly over the final validation's.
  int64_t validation_start(int64_t index, int64_t count) const;
  // Whether a second final validation would add under 1% to the run's work.
  bool affords_second_validation() const;

 private:
  Request request_;
  int64_t training_tokens_;
  WindowOrder order_;
  int64_t first_position_ = 0;
  int64_t steps_;
  int64_t warmup_steps_;
  int64_t final_windows_;
  int64_t interim_windows_;
  int64_t eval_every_;
};

// The consecutive whole windows in a text. Each window's last token is the next one's first.
constexpr int64_t whole_windows(int64_t tokens, int64_t seq_len) { return tokens > 0 ? (tokens - 1) / seq_len : 0; }

}  // namespace spikefit
