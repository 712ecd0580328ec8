#pragma once

#include "train/model_folder/model_folder.h"

namespace spikefit {

// A run keeps its checkpoints in a folder of its own, as `step-<number>`. Each is a ModelFolder with Adam's moments.
// The schedule and the sampler follow from its request and step, so they need no state.

// Oldest first. A missing folder has none.
std::vector<fs::path> list_checkpoints(const fs::path& folder);
std::optional<fs::path> last_checkpoint(const fs::path& folder);

// Adds one, and only then deletes all but the last two and the best by validation loss.
void save_checkpoint(const Engine& engine, const ModelConfig& config, const Attachments& attachments,
                     const fs::path& folder);

}  // namespace spikefit
