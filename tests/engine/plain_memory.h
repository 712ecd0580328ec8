#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "memory/tensor.h"

namespace spikefit {

// An arena read and written one number at a time, which knows the tensor that last wrote each byte.
class PlainMemory {
 public:
  // Bytes from `transient` on belong to buffers that come and go.
  PlainMemory(std::vector<std::byte> initial, int64_t transient);

  // Throws where another buffer, or nothing, was the last to write there.
  float get(const Tensor& tensor, int64_t row, int64_t column) const;
  void set(const Tensor& tensor, int64_t row, int64_t column, double value);
  void add(const Tensor& tensor, int64_t row, int64_t column, double value) {
    set(tensor, row, column, get(tensor, row, column) + value);
  }
  // For a buffer that only a back end understands.
  void claim(const Tensor& tensor);
  void expect_claimed(const Tensor& tensor) const;

  // How `other` differs from this: in the tensors set since the last call, past a tolerance that is a share of each
  // one's largest value; anywhere else but `ignored`, at all. A flipped spike changes its neuron's later steps, so this
  // share of the numbers of each tensor may be further off. This then becomes a copy of `other`.
  std::string take_differences(std::span<const std::byte> other, std::vector<Tensor> ignored, double tolerance,
                               double flipped_share);

  std::vector<std::byte> bytes;

 private:
  // Notes that `tensor` has written these bytes.
  void own(const Tensor& tensor, int64_t at, int64_t count);

  std::vector<Tensor> writers_ = {{}};
  std::vector<size_t> owners_;  // Of each transient byte, in `writers_`.
  int64_t transient_;
  std::vector<Tensor> written_;
};

}  // namespace spikefit
