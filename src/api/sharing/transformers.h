#pragma once

#include "train/model_folder/model_folder.h"

namespace spikefit::api {

// The files that, with the model's own model.safetensors, make a folder for Hugging Face's `transformers`.
Attachments transformers_files(const ModelFolder& model);

}  // namespace spikefit::api
