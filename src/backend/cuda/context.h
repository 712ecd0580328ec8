#pragma once

#include <algorithm>
#include <string>

#include "backend/cuda/fusion.h"
#include "backend/cuda/products.h"
#include "backend/cuda/profile.h"
#include "backend/layout/cuda.h"

namespace spikefit::cuda {

template <typename Work>
void with_format(Format format, const Work& work) {
  if (format == Format::bf16) return work.template operator()<Format::bf16>();
  if (format == Format::fp16) return work.template operator()<Format::fp16>();
  work.template operator()<Format::f32>();
}

// What an operation needs to queue its work.
struct Context {
  // A kernel may step this far past a tensor's last row without overflow.
  static constexpr int64_t kLargestIndex = INT32_MAX - (1 << 20);

  std::byte* arena = nullptr;
  cudaStream_t stream = nullptr;
  const Products* products = nullptr;
  int64_t max_blocks = 0;
  Format operand = Format::f32;  // f32 under `fp32`; else the format of every DType::half tensor.
  // Gradients in the operand format are stored times this power of two, so that they stay in fp16's range.
  float loss_scale = 1;
  int32_t* repeat = nullptr;     // Counts the repeats of a segment that has several.
  Timeline* timeline = nullptr;  // Only while a graph is captured for a profile.
  Fusion fusion;                 // Of the operation that is being queued.

  void multiply(const Product& product) const {
    products->queue(product, stream);
    if (timeline != nullptr) timeline->add(stream, typeid(Product), product.cost());
  }

  // These call work.operator()<F>(), where F is the operand format, or that of a tensor of floating-point numbers.
  template <typename Work>
  void with_operand(const Work& work) const {
    with_format(operand, work);
  }

  template <typename Work>
  void with_format_of(const Tensor& tensor, const Work& work) const {
    with_format(format_of(tensor), work);
  }

  View operator[](const Tensor& tensor) const {
    if (!tensor) return {};
    if (std::max(tensor.rows, tensor.row_bytes()) > kLargestIndex) {
      throw std::logic_error("The kernels cannot index a tensor of " + std::to_string(tensor.rows) + " by " +
                             std::to_string(tensor.columns) + ".");
    }
    const Format format = format_of(tensor);
    const int64_t access = format == Format::i8 ? 8 : 16;
    return {arena + tensor.offset,
            static_cast<int>(tensor.rows),
            static_cast<int>(tensor.columns),
            static_cast<int>(tensor.row_bytes()),
            format,
            tensor.offset % access == 0 && (tensor.rows == 1 || tensor.row_bytes() % access == 0)};
  }

  Tokens operator[](const op::Windows& windows) const { return {(*this)[windows.tokens], repeat}; }

  template <Format F = Format::f32>
  Run<F> flat(const Tensor& tensor) const {
    if (tensor && format_of(tensor) != F) throw std::logic_error("A kernel was given a tensor of the wrong type.");
    return {at<std::byte>(tensor), tensor.size()};
  }

  template <typename Element>
  Element* at(const Tensor& tensor) const {
    return tensor ? reinterpret_cast<Element*>(arena + tensor.offset) : nullptr;
  }

  Format format_of(const Tensor& tensor) const {
    return tensor.type == DType::f32    ? Format::f32
           : tensor.type == DType::half ? operand
           : tensor.type == DType::i8   ? Format::i8
                                        : Format::other;
  }
};

// Calls work(first, count) for runs of up to `capacity` rows, each a multiple of `unit`.
template <typename Work>
void for_each_chunk(int64_t rows, int64_t capacity, int64_t unit, const Work& work) {
  // Products are fastest on whole tiles.
  const int64_t tile = 128 * unit;
  const int64_t step = capacity >= rows ? rows : capacity - capacity % (capacity >= 4 * tile ? tile : unit);
  if (step <= 0) throw std::logic_error("The scratch holds only " + std::to_string(capacity) + " rows.");
  for (int64_t first = 0; first < rows; first += step) work(first, std::min(step, rows - first));
}

}  // namespace spikefit::cuda
