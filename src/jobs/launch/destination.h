#pragma once

#include "train/model_folder/model_folder.h"

// The folder that `--out` names. Nothing in it is ever overwritten.
namespace spikefit::jobs {

// Its absolute path. Throws InvalidRequest unless it is missing or empty, and can be written. Leaves nothing behind.
// What an interrupted export of `model` left there does not count.
fs::path check_destination(const fs::path& out, const fs::path& model = {});

// Whether this very model is already there.
bool is_exported(const fs::path& model, const fs::path& out);
void export_model(const ModelFolder& model, const fs::path& out);
// Writes the model's weights with these files in place of its other ones.
void export_weights(const ModelFolder& model, const Attachments& files, const fs::path& out);

}  // namespace spikefit::jobs
