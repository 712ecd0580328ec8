#include "train/checkpoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace spikefit {
namespace {

constexpr std::string_view kPrefix = "step-";
constexpr size_t kLatestKept = 2;
constexpr double kShortestIntervalSeconds = 10;
constexpr double kSavingShare = 0.01;

// Infinite for one that was not validated or cannot be read.
double validation_loss(const fs::path& model) {
  try {
    return ModelFolder(model).config().validation_loss.value_or(INFINITY);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    return INFINITY;
  }
}

void prune(const fs::path& folder) {
  const std::vector<fs::path> all = list_checkpoints(folder);
  if (all.size() <= kLatestKept) return;
  const std::optional<fs::path> best = lowest_validation_loss(all);
  for (size_t i = 0; i + kLatestKept < all.size(); ++i) {
    if (all[i] != best) discard_checkpoint(all[i]);
  }
}

}  // namespace

std::vector<fs::path> numbered_folders(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> found = entries_of(folder);
  std::erase_if(found, [&](const fs::path& path) {
    const std::string name = path.filename();
    return name.size() <= prefix.size() || !name.starts_with(prefix) ||
           name.find_first_not_of("0123456789", prefix.size()) != std::string::npos;
  });
  std::ranges::sort(found, {}, [](const fs::path& path) { return std::pair(path.native().size(), path.native()); });
  return found;
}

std::optional<fs::path> lowest_validation_loss(const std::vector<fs::path>& models) {
  std::optional<fs::path> best;
  double lowest = INFINITY;
  for (const fs::path& model : models) {
    const double loss = validation_loss(model);
    if (loss >= lowest) continue;
    lowest = loss;
    best = model;
  }
  return best;
}

std::vector<fs::path> list_checkpoints(const fs::path& folder) { return numbered_folders(folder, kPrefix); }

std::optional<fs::path> last_checkpoint(const fs::path& folder) {
  const std::vector<fs::path> all = list_checkpoints(folder);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

void save_checkpoint(const Engine& engine, const ModelConfig& config, const Attachments& attachments,
                     const fs::path& folder) {
  make_folder(folder);
  save_model(engine, config, attachments, folder / fmt::format("{}{:09}", kPrefix, config.step), true);
  prune(folder);
}

// It is renamed to a hidden folder that is never committed, and so is deleted. Failing to delete it loses nothing.
void discard_checkpoint(const fs::path& checkpoint) {
  const AtomicFolder bin(checkpoint);
  std::error_code ignored;
  fs::rename(checkpoint, bin.staging(), ignored);
}

double checkpoint_interval(double seconds_trained, double seconds_to_save, double longest) {
  return std::min(longest, std::max({kShortestIntervalSeconds, seconds_trained, seconds_to_save / kSavingShare}));
}

}  // namespace spikefit
