#pragma once

#include "backend/backend.h"
#include "model/engine.h"
#include "model/parameters.h"

namespace spikefit {

// How a tensor of model.safetensors lies in the arena, and how it starts.
struct StoredTensor {
  TensorInfo info;
  Tensor place;             // Of its weights.
  bool transposed = false;  // The arena holds the file's columns as rows.
  double mean = 0;
  double deviation = 0;
  int64_t inputs = 0;  // For an index: what it counts.

  int64_t row_size() const { return info.shape.size() == 1 ? 1 : info.shape[1]; }
};

// In the order of the reference's state dictionary.
std::vector<StoredTensor> stored_tensors(const Spec& spec, const Parameters& parameters);

// Copies rows of the file's layout from and to `place`, which is the tensor's own in some slot.
void download_rows(Backend& backend, const StoredTensor& tensor, const Tensor& place, int64_t first, int64_t count,
                   void* out);
void upload_rows(Backend& backend, const StoredTensor& tensor, const Tensor& place, int64_t first, int64_t count,
                 const void* in);

// Draws the tensor with this number. Each element depends on the seed and its own place alone.
void draw_tensor(Backend& backend, const StoredTensor& tensor, size_t number, uint64_t seed, int threads);

}  // namespace spikefit
