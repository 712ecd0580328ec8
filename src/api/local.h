#pragma once

#include "api/api.h"
#include "spikefit/spikefit.h"

// What the command line needs beside the SDK and api.h. These take paths, so no route may call them.
namespace spikefit::api {

// A JSON object of fields as a request, with what it omits taken from its base model.
Request read_request(const Json& given);

// Stores files as a dataset that `clean` leaves.
Json add_dataset(const Text& text);
// Copies the model, or the job's last checkpoint, into a missing or empty folder.
void export_model(const std::string& id, const std::filesystem::path& out);

// An empty name asks for one made from the digest.
Json add_tokenizer(const std::filesystem::path& path, const std::string& name);
Json train_tokenizer(const Text& text, int64_t vocab_size, const std::string& name);
Json delete_tokenizer(const std::string& name);

Json to_json(const Evaluation& evaluation);

}  // namespace spikefit::api
