#include "train/checkpoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace spikefit {
namespace {

constexpr std::string_view kPrefix = "step-";
constexpr size_t kLatestKept = 2;

std::vector<fs::path> children(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    found.push_back(entry->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) fail_on_file("read", folder, error.value());
  return found;
}

bool is_checkpoint(const fs::path& path) {
  const std::string name = path.filename();
  return name.size() > kPrefix.size() && name.starts_with(kPrefix) &&
         name.find_first_not_of("0123456789", kPrefix.size()) == std::string::npos;
}

// Infinite for one that was not validated or cannot be read, which then is never the best.
double validation_loss(const fs::path& checkpoint) {
  try {
    return ModelFolder(checkpoint).config().validation_loss.value_or(INFINITY);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    return INFINITY;
  }
}

// It leaves its name in one step, so that a crash leaves no half of it on the list. Failing to delete loses nothing.
void discard(const fs::path& checkpoint) {
  const AtomicFolder bin(checkpoint);
  std::error_code ignored;
  fs::rename(checkpoint, bin.staging(), ignored);
}

void prune(const fs::path& folder) {
  const std::vector<fs::path> all = list_checkpoints(folder);
  if (all.size() <= kLatestKept) return;
  std::vector<double> losses(all.size());
  std::ranges::transform(all, losses.begin(), validation_loss);
  const size_t best = std::ranges::min_element(losses) - losses.begin();
  for (size_t i = 0; i + kLatestKept < all.size(); ++i) {
    if (i != best || std::isinf(losses[i])) discard(all[i]);
  }
}

}  // namespace

std::vector<fs::path> list_checkpoints(const fs::path& folder) {
  std::vector<fs::path> found = children(folder);
  std::erase_if(found, std::not_fn(is_checkpoint));
  std::ranges::sort(found, {}, [](const fs::path& path) { return std::pair(path.native().size(), path.native()); });
  return found;
}

std::optional<fs::path> last_checkpoint(const fs::path& folder) {
  const std::vector<fs::path> all = list_checkpoints(folder);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

void save_checkpoint(const Engine& engine, const ModelConfig& config, const Attachments& attachments,
                     const fs::path& folder) {
  make_folder(folder);
  // What a killed run left half-written.
  std::error_code ignored;
  for (const fs::path& path : children(folder)) {
    if (is_partial(path)) fs::remove_all(path, ignored);
  }
  save_model(engine, config, attachments, folder / fmt::format("{}{:09}", kPrefix, config.step), true);
  prune(folder);
}

}  // namespace spikefit
