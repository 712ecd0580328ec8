#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/read/corpus_reader.h"

// The files that a user names on the command line.
namespace spikefit::text {

// `paths`, with each folder replaced by its files in bytewise order of their paths.
std::vector<fs::path> list_inputs(const std::vector<fs::path>& paths);

// Changes whenever a file, or the way to read it, does. It reads no content, and is empty where reading again is
// cheap, or is the only way to know.
std::optional<std::string> fingerprint(const std::vector<fs::path>& files, const ReadOptions& options);

// A file, a pipe, or "-". Pipes are first copied under `scratch`.
void read_input(const fs::path& path, const fs::path& scratch, CorpusReader& reader);

std::string input_label(const fs::path& path);

}  // namespace spikefit::text
