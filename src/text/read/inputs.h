#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/read/corpus_reader.h"

// The files that a user names on the command line.
namespace spikefit::text {

// One path that the user named.
struct Input {
  fs::path path;  // A file, a pipe, a folder, or "-".
  bool is_folder = false;
  std::vector<std::string> files;  // Those under a folder: their paths inside it, in bytewise order.
};

std::vector<Input> list_inputs(const std::vector<fs::path>& paths);

// Changes whenever a file, or the way to read it, does. It reads no content, and is empty where reading again is
// cheap, or is the only way to know.
std::optional<std::string> fingerprint(const std::vector<Input>& inputs, const ReadOptions& options, Use use);

// Pipes are first copied under `scratch`.
void read_input(const Input& input, const fs::path& scratch, CorpusReader& reader);

std::string input_label(const fs::path& path);

}  // namespace spikefit::text
