#pragma once

#include <filesystem>
#include <string_view>

namespace spikefit {

// The folder above the bin/ or lib/ that this code was loaded from.
const std::filesystem::path& install_prefix();

// The address of `symbol` in lib/libspikefit_<name>.so, which stays loaded. Fails as `unavailable`, with the cause.
void* module_symbol(std::string_view name, const char* symbol);

}  // namespace spikefit
