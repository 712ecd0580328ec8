#pragma once

#include <cstdint>
#include <filesystem>

namespace spikefit {

// For files that have no name to open them by; `label` names them in errors. Fewer bytes read means the end.
size_t read_fully(int descriptor, int64_t offset, void* data, size_t bytes, const std::filesystem::path& label);
void write_fully(int descriptor, const void* data, size_t bytes, const std::filesystem::path& label);

}  // namespace spikefit
