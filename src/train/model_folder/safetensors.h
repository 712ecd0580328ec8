#pragma once

#include <string>

#include "base/files.h"
#include "model/engine.h"

namespace spikefit {

// One slot of an engine's tensors as a safetensors file. Both directions stream, and return the file's SHA-256.

// A value that is not finite fails as `diverged`. The caller commits the file.
std::string write_safetensors(const Engine& engine, Slot slot, AtomicFile& file);

// The file must hold exactly the engine's tensors, in any order, with finite values, and no byte besides.
// Anything else fails as `damaged`, with the file's name.
std::string read_safetensors(const InputFile& file, Slot slot, Engine& engine);

// Copies the weights of a model with this spec, under the same checks, without an engine. Messages call the file
// `label`. The caller commits the copy.
std::string copy_safetensors(const InputFile& file, const fs::path& label, const Spec& spec, AtomicFile& copy);

}  // namespace spikefit
