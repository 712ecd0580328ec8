#include "train/evaluation.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace spikefit {
namespace {

// Enough to keep a device busy, and few enough to show progress.
constexpr int64_t kTokensPerRound = 16384;

void add_share(Activity& total, const Activity& part, double share) {
  total.layers.resize(part.layers.size());
  for (size_t i = 0; i < part.layers.size(); ++i) {
    total.layers[i].name = part.layers[i].name;
    total.layers[i].firing_rate += share * part.layers[i].firing_rate;
  }
  total.synaptic_operations_per_token += share * part.synaptic_operations_per_token;
}

}  // namespace

WindowScores evaluate_windows(Engine& engine, const TokenView& tokens,
                              const std::function<void(int64_t, int64_t)>& on_progress) {
  const Request& request = engine.spec().request;
  const int64_t seq_len = request.seq_len;
  require_window(tokens.count, seq_len);
  const int64_t slice = request.micro_batch_size.value_or(request.batch_size);
  const int64_t round = slice * std::max<int64_t>(1, kTokensPerRound / (slice * seq_len));

  WindowScores scores{.windows = whole_windows(tokens.count, seq_len)};
  scores.tokens = scores.windows * seq_len;
  for (int64_t first = 0; first < scores.windows; first += round) {
    const int64_t count = std::min(round, scores.windows - first);
    scores.loss += engine.evaluate(
        count, [&](int64_t index, std::span<int32_t> window) { tokens.copy((first + index) * seq_len, window); });
    if (!std::isfinite(scores.loss))
      fail(ErrorKind::diverged, "loss_not_finite", "The model's loss on this text is not finite.");
    add_share(scores.activity, engine.activity(), static_cast<double>(count) / static_cast<double>(scores.windows));
    if (on_progress) on_progress(first + count, scores.windows);
  }
  scores.loss /= static_cast<double>(scores.tokens);
  return scores;
}

}  // namespace spikefit
