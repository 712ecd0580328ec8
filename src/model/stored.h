#pragma once

// Moves parameters between a device and the layout of their file, and draws their first values.

#include "backend/backend.h"
#include "model/engine.h"
#include "model/parameters.h"

namespace spikefit {

// A parameter as model.safetensors names and shapes it.
TensorInfo describe(const Parameter& parameter, const Parameters& parameters);

// Copies rows of the file's layout from and to `place`, which is where the parameter lies in one of its slots.
void download_rows(Backend& backend, const Parameter& parameter, const Tensor& place, int64_t first, int64_t count,
                   void* out);
void upload_rows(Backend& backend, const Parameter& parameter, const Tensor& place, int64_t first, int64_t count,
                 const void* in);

// Fails as `damaged` unless each of these rows of a sparse layer's index rises, and stays within the layer's inputs.
void check_index(const Parameter& parameter, int64_t first, int64_t count, const void* in);

// Draws the parameter with this number. Each element depends on the seed and its own place alone.
void draw_tensor(Backend& backend, const Parameter& parameter, size_t number, uint64_t seed, int threads);

}  // namespace spikefit
