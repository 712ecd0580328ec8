#pragma once

#include <map>
#include <memory>
#include <string>

#include "train/model_folder/model_folder.h"

// The small files of a model folder, as text. A `label` is the path that messages show. Faults fail as `damaged`.
namespace spikefit::model_files {

inline constexpr const char* kWeights = "model.safetensors";
inline constexpr const char* kConfig = "config.json";
inline constexpr const char* kTokenizer = "tokenizer.json";
inline constexpr const char* kTokenizerConfig = "tokenizer_config.json";

using Digests = std::map<std::string, std::string>;  // By file name.

std::string config_text(const ModelConfig& config);
ModelConfig parse_config(const fs::path& label, std::string_view text);

std::string manifest_text(const Digests& digests);
Digests parse_manifest(const fs::path& label, std::string_view text);

// Refuses anything but a regular file. Opening a pipe would wait for ever.
std::shared_ptr<const InputFile> open_regular(const fs::path& path, const fs::path& label);
std::string read_whole(const InputFile& file, const fs::path& label, int64_t limit);

}  // namespace spikefit::model_files
