#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "train/model_folder/model_folder.h"

namespace spikefit {

// A run keeps its checkpoints in a folder of its own, as `step-<number>`. Each is a ModelFolder with the optimizer's
// state. The learning rate and the windows follow from the request and the step, so they need no state.

// Oldest first. A missing folder has none.
std::vector<fs::path> list_checkpoints(const fs::path& folder);
std::optional<fs::path> last_checkpoint(const fs::path& folder);

// Adds one, and only then deletes all but the last two and the best by validation loss.
void save_checkpoint(const Engine& engine, const ModelConfig& config, const Attachments& attachments,
                     const fs::path& folder);
// Deletes one in such a way that a crash leaves no part of it under its name.
void discard_checkpoint(const fs::path& checkpoint);

// The paths in a folder whose name is the prefix and then a number, in the order of their numbers.
std::vector<fs::path> numbered_folders(const fs::path& folder, std::string_view prefix);
// The first of these model folders that has the lowest validation loss. Those that are damaged have none.
std::optional<fs::path> lowest_validation_loss(const std::vector<fs::path>& models);

// The seconds from one checkpoint to the next, for a request with no `checkpoint_every`. The wait starts short and
// doubles up to `longest`, but is never so short that saving takes more than 1% of the time.
double checkpoint_interval(double seconds_trained, double seconds_to_save, double longest);

}  // namespace spikefit
