#include "train/ranks/team.h"

#include <cmath>

#include "base/error.h"
#include "train/tensor_runs.h"

namespace spikefit {

Team::Team(Engine& engine, GradientReducer* reducer)
    : engine_(engine),
      reducer_(reducer),
      own_windows_(engine.spec().request.batch_size / engine.spec().ranks),
      window_tokens_(engine.spec().request.seq_len + 1) {
  const int ranks = reducer != nullptr ? reducer->ranks() : 1;
  if (ranks != engine.spec().ranks) {
    throw Error(ErrorKind::internal, "run_training: the plan is for another number of ranks.");
  }
  if (ranks == 1) reducer_ = nullptr;
  if (reducer_ != nullptr) scattered_.resize((leads() ? ranks : 1) * own_windows_ * window_tokens_);
}

int64_t Team::agree(int64_t value) {
  if (reducer_ != nullptr) reducer_->broadcast(std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

void Team::sum(std::span<double> values) {
  if (reducer_ != nullptr) reducer_->sum(values);
}

void Team::share(Slot slot) {
  if (reducer_ == nullptr) return;
  TensorRuns runs;
  for (size_t i = 0; i < engine_.tensors().size(); ++i) {
    if (!engine_.tensors()[i].has(slot)) continue;
    runs.for_each(engine_.tensors()[i], [&](int64_t first, int64_t count, std::span<float> data) {
      if (leads()) engine_.read(i, slot, first, count, data.data());
      reducer_->broadcast(std::as_writable_bytes(data));
      if (!leads()) engine_.write(i, slot, first, count, data.data());
    });
  }
}

WindowSource Team::scatter(int64_t count, const WindowSource& batch) {
  if (reducer_ == nullptr) return std::cref(batch);
  for (int64_t index = 0; leads() && index < count; ++index) {
    batch(index, std::span(scattered_).subspan(index * window_tokens_, window_tokens_));
  }
  reducer_->scatter(scattered_, own_windows_ * window_tokens_);
  return [this](int64_t index, std::span<int32_t> window) {
    std::copy_n(scattered_.data() + index * window_tokens_, window_tokens_, window.data());
  };
}

GradientReady Team::start_sums() const {
  if (reducer_ == nullptr) return {};
  return [this](float* data, int64_t count, void* stream) { reducer_->start_sum(data, count, stream); };
}

void Team::compute_gradient(int64_t step, const WindowSource& batch) {
  const WindowSource windows = scatter(engine_.spec().request.batch_size, batch);
  engine_.compute_gradient(windows, start_sums(), {step, reducer_ != nullptr ? reducer_->rank() * own_windows_ : 0});
  if (reducer_ != nullptr) reducer_->finish_sums();
}

// Every rank has the same summed gradient and loss, so all of them retry or none does.
StepResult Team::update(int64_t step, double learning_rate) {
  StepResult result = engine_.update(step, learning_rate);
  while (!result.applied && std::isfinite(result.loss) && engine_.retry_gradient(start_sums())) {
    if (reducer_ != nullptr) reducer_->finish_sums();
    result = engine_.update(step, learning_rate);
  }
  return result;
}

double Team::evaluate(int64_t count, const WindowSource& batch) {
  const WindowSource windows = scatter(count, batch);
  const int64_t before = reducer_ != nullptr ? reducer_->rank() * own_windows_ : 0;
  return count > before ? engine_.evaluate(std::min(count - before, own_windows_), windows) : 0;
}

}  // namespace spikefit
