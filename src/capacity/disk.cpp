#include "capacity/disk.h"

#include <algorithm>

#include "request/request.h"

namespace spikefit {
namespace {

constexpr double kMib = 1 << 20;
// Beside the tensors, a folder has small files, a header entry for each tensor, and a tokenizer.json.
constexpr double kSmallFileBytes = 32 << 10;
constexpr double kHeaderBytesPerBlock = 8 << 10;
constexpr double kTokenizerBytesPerToken = 128;
// The last two, the best, and the one being written.
constexpr int64_t kMostCheckpoints = 4;
// The last weights; the best as the run keeps them, and as a model; and an earlier best that is being replaced.
constexpr int kMostWeightsWithValidation = 4;

int64_t most_checkpoints(const Request& request) {
  const std::optional<int64_t> steps = with_defaults(request, Device::cpu).steps;
  if (!steps) return kMostCheckpoints;
  // The last step saves none, but a stop saves one more.
  return std::min((*steps - 1) / request.checkpoint_every.value_or(1) + 1, kMostCheckpoints);
}

}  // namespace

DiskNeed disk_need(const Request& request, int64_t vocab_size, const Footprint& size) {
  const double tokenizer = request.tokenizer == "byte" ? 0 : kTokenizerBytesPerToken * static_cast<double>(vocab_size);
  const double others = kSmallFileBytes + kHeaderBytesPerBlock * static_cast<double>(request.num_blocks) + tokenizer;
  const double model = (static_cast<double>(size.weight_bytes) + others) / kMib;
  const double checkpoint = model + static_cast<double>(size.optimizer_state_bytes) / kMib;
  const bool validates = request.validation_fraction > 0 || request.validation_dataset;
  // A base that is a checkpoint is copied.
  const int models = (validates ? kMostWeightsWithValidation : 1) + (request.base_model_id ? 1 : 0);
  return {model, static_cast<double>(most_checkpoints(request)) * checkpoint + models * model};
}

}  // namespace spikefit
