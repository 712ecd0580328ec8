#pragma once

#include <algorithm>

#include "backend/cuda/products.h"
#include "backend/layout/cuda.h"

namespace spikefit::cuda {

// What an operation needs to queue its work.
struct Context {
  std::byte* arena = nullptr;
  cudaStream_t stream = nullptr;
  const Products* products = nullptr;
  int64_t max_blocks = 0;
  Format half = Format::bf16;
  bool mixed = false;
  // Operand gradients are stored times this power of two, so that they stay in fp16's range. Others are not.
  float loss_scale = 1;
  int32_t* repeat = nullptr;  // Counts the repeats of a segment that has several.

  View operator[](const Tensor& tensor) const {
    if (!tensor) return {};
    const Format format = tensor.type == DType::f32    ? Format::f32
                          : tensor.type == DType::half ? half
                          : tensor.type == DType::i8   ? Format::i8
                                                       : Format::other;
    const int64_t access = format == Format::i8 ? 8 : 16;
    const bool aligned = tensor.offset % access == 0 && (tensor.rows == 1 || tensor.row_bytes() % access == 0);
    return {arena + tensor.offset, tensor.rows, tensor.columns, tensor.row_bytes(), format, aligned};
  }

  Tokens operator[](const op::Windows& windows) const { return {(*this)[windows.tokens], repeat}; }

  // All the elements, as one row.
  View flat(const Tensor& tensor) const { return tensor ? (*this)[tensor.view(0, 1, tensor.size())] : View{}; }

  template <typename Element>
  Element* at(const Tensor& tensor) const {
    return reinterpret_cast<Element*>((*this)[tensor].data);
  }
};

// Calls work(first, count) for runs of up to `capacity` rows, each a multiple of `unit`.
template <typename Work>
void for_each_chunk(int64_t rows, int64_t capacity, int64_t unit, const Work& work) {
  // Products are fastest on whole tiles.
  const int64_t tile = 128 * unit;
  const int64_t step = capacity >= rows ? rows : capacity - capacity % (capacity >= 4 * tile ? tile : unit);
  if (step <= 0) throw Error(ErrorKind::internal, "The scratch holds only " + std::to_string(capacity) + " rows.");
  for (int64_t first = 0; first < rows; first += step) work(first, std::min(step, rows - first));
}

}  // namespace spikefit::cuda
