#pragma once

#include "api/api.h"
#include "spikefit/spikefit.h"

// What the command line needs beside the SDK and api.h. These take paths, so no route may call them.
namespace spikefit::api {

// A JSON object of fields as a request, with what it omits taken from its base model.
Request read_request(const Json& given);
// A model's request, as defaults for the fields in `given`. It names no device and no text.
Json defaults_from(Request base, const Json& given);
// The name here of the tokenizer in a model folder: `name` if that means the same one, and otherwise a new name.
std::string name_tokenizer_in(const std::filesystem::path& folder, const std::string& name);

// Stores files as a dataset that `clean` leaves.
Json add_dataset(const Text& text);

// Throws InvalidRequest unless it is "spikefit" or "transformers".
ModelFormat model_format(const std::string& name);
// As model() answers, with no id.
Json model_in_folder(const std::filesystem::path& path);

// An empty name asks for one made from the digest.
Json add_tokenizer(const std::filesystem::path& path, const std::string& name);
Json train_tokenizer(const Text& text, const TokenizerTraining& training);
Json delete_tokenizer(const std::string& name);

}  // namespace spikefit::api
