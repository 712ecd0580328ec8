#pragma once

#include <cstdint>
#include <filesystem>

namespace spikefit {

// These read and write a file that is already open, and name it as `label` in errors. read_fully() gives fewer bytes
// than asked for only at the end of the file.
size_t read_fully(int descriptor, int64_t offset, void* data, size_t bytes, const std::filesystem::path& label);
void write_fully(int descriptor, const void* data, size_t bytes, const std::filesystem::path& label);

}  // namespace spikefit
