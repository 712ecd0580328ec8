#pragma once

#include <algorithm>
#include <vector>

#include "model/engine.h"

namespace spikefit {

inline constexpr int64_t kElementBytes = 4;

inline int64_t row_elements(const TensorInfo& tensor) { return tensor.shape.size() > 1 ? tensor.shape[1] : 1; }
inline int64_t tensor_bytes(const TensorInfo& tensor) { return tensor.shape[0] * row_elements(tensor) * kElementBytes; }

// Carries tensors between an engine and a file or another rank, through one small buffer.
class TensorRuns {
 public:
  // Calls `visit(first, count, data)` for each run of the tensor's rows, in order. `data` has room for the run.
  template <typename Visit>
  void for_each(const TensorInfo& tensor, Visit visit) {
    const int64_t width = row_elements(tensor);
    const int64_t rows = std::max<int64_t>(1, kRunElements / width);
    for (int64_t first = 0; first < tensor.shape[0]; first += rows) {
      const int64_t count = std::min(rows, tensor.shape[0] - first);
      if (std::ssize(buffer_) < count * width) buffer_.resize(count * width);
      visit(first, count, std::span(buffer_).first(count * width));
    }
  }

 private:
  static constexpr int64_t kRunElements = (int64_t{1} << 20) / kElementBytes;
  std::vector<float> buffer_;
};

}  // namespace spikefit
