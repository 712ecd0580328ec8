#include "train/evaluation.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "memory/tensor.h"

namespace spikefit {
namespace {

// Windows are sorted in rounds of this many tokens: enough that neighbours have nearly the same length.
constexpr size_t kMostWaitingTokens = size_t{1} << 21;

// The windows of one text.
struct Windows {
  int64_t predicted;
  int64_t seq_len;
  int64_t stride;

  int64_t count() const { return predicted > 0 ? 1 + divide_up(std::max<int64_t>(0, predicted - seq_len), stride) : 0; }
  int64_t start(int64_t number) const { return number * stride; }
  int64_t length(int64_t number) const { return std::min(seq_len, predicted - start(number)); }
  // How many of its first predictions the window before has made already.
  int64_t overlap(int64_t number) const { return number == 0 ? 0 : seq_len - stride; }
};

double summed(std::span<const float> losses) {
  const double sum = std::accumulate(losses.begin(), losses.end(), 0.0);
  if (!std::isfinite(sum)) fail(ErrorKind::diverged, "loss_not_finite", "The model's loss on this text is not finite.");
  return sum;
}

// Moves a running mean toward the latest figures, which have this share of the tokens so far. A count that never
// changes stays exact.
void update_mean(Activity& mean, const Activity& latest, double share) {
  if (mean.parts.empty()) mean = latest;
  const auto move = [share](double& value, double toward) { value += share * (toward - value); };
  for (size_t i = 0; i < mean.layers.size(); ++i) move(mean.layers[i].firing_rate, latest.layers[i].firing_rate);
  for (size_t i = 0; i < mean.parts.size(); ++i) {
    move(mean.parts[i].accumulates, latest.parts[i].accumulates);
    move(mean.parts[i].multiply_accumulates, latest.parts[i].multiply_accumulates);
    move(mean.parts[i].twin_multiply_accumulates, latest.parts[i].twin_multiply_accumulates);
  }
  move(mean.synaptic_operations_per_token, latest.synaptic_operations_per_token);
}

// Each length that the engine runs has to be prepared, so lengths are rounded up, to eight for each doubling.
int64_t padded_length(int64_t length, int64_t seq_len) {
  const auto step = std::max<int64_t>(4, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length))) / 8);
  return std::min(seq_len, round_up(length, step));
}

}  // namespace

void require_two_tokens(int64_t tokens) {
  if (tokens >= 2) return;
  fail(ErrorKind::invalid_request, "nothing_to_predict",
       "An evaluation needs at least 2 tokens, as the first is not predicted, and this text has {tokens}.", tokens);
}

WindowScores evaluate_windows(Engine& engine, const TokenView& tokens, std::optional<int64_t> stride) {
  require_two_tokens(tokens.count);
  const int64_t seq_len = engine.spec().request.seq_len;
  const Windows windows{tokens.count - 1, seq_len, stride.value_or(seq_len)};
  const int64_t last = windows.count() - 1, whole = windows.length(last) == seq_len ? last + 1 : last;

  WindowScores scores{.tokens = windows.predicted};
  int64_t tokens_run = 0;
  for (int64_t first = 0, count = 0; first <= last; first += count) {
    // A short last window runs alone and unpadded, so that no spike of padding is counted.
    const int64_t length = windows.length(first);
    count = std::clamp<int64_t>(whole - first, 1, engine.windows_at_once(length));
    const auto losses = engine.token_losses(count, length, [&](int64_t index, std::span<int32_t> window) {
      tokens.copy(windows.start(first + index), window);
    });
    for (int64_t index = 0; index < count; ++index) {
      scores.loss += summed(losses.subspan(index * length, length).subspan(windows.overlap(first + index)));
    }
    tokens_run += count * length;
    update_mean(scores.activity, engine.activity(),
                static_cast<double>(count * length) / static_cast<double>(tokens_run));
  }
  scores.loss /= static_cast<double>(scores.tokens);
  return scores;
}

DocumentScorer::DocumentScorer(Engine& engine, std::optional<int64_t> stride)
    : engine_(engine), stride_(stride.value_or(engine.spec().request.seq_len)) {}

void DocumentScorer::add(std::span<const int32_t> document) {
  const Windows windows{std::max<int64_t>(0, std::ssize(document) - 1), engine_.spec().request.seq_len, stride_};
  results_.push_back({.tokens = windows.predicted});
  for (int64_t number = 0; number < windows.count(); ++number) {
    const int64_t length = windows.length(number);
    waiting_.push_back({results_.size() - 1, std::ssize(tokens_), length, windows.overlap(number)});
    const auto window = document.subspan(windows.start(number), length + 1);
    tokens_.insert(tokens_.end(), window.begin(), window.end());
    if (tokens_.size() >= kMostWaitingTokens) score_waiting();
  }
}

std::vector<DocumentScorer::Result> DocumentScorer::finish() {
  score_waiting();
  return std::exchange(results_, {});
}

// Padding follows a window's tokens, and no token reads a later one, so it changes no score.
void DocumentScorer::score_waiting() {
  std::ranges::stable_sort(waiting_, std::greater(), &Waiting::length);
  for (std::span<const Waiting> left = waiting_; !left.empty();) {
    const int64_t length = padded_length(left.front().length, engine_.spec().request.seq_len);
    const int64_t count = std::min(std::ssize(left), engine_.windows_at_once(length));
    const auto losses = engine_.token_losses(count, length, [&](int64_t index, std::span<int32_t> window) {
      const auto end = std::copy_n(tokens_.begin() + left[index].start, left[index].length + 1, window.begin());
      std::fill(end, window.end(), 0);
    });
    for (int64_t index = 0; index < count; ++index) {
      const Waiting& window = left[index];
      results_[window.document].log_likelihood -=
          summed(losses.subspan(index * length, window.length).subspan(window.overlap));
    }
    left = left.subspan(count);
  }
  waiting_.clear();
  tokens_.clear();
}

}  // namespace spikefit
