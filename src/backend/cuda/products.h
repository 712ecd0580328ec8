#pragma once

#include "backend/cuda/status.h"
#include "backend/cuda/view.h"

namespace spikefit::cuda {

// output = scale * left · right + bias, or += where `accumulate`. Sums are in fp32.
struct Product {
  struct Factor {
    View matrix;
    bool transposed = false;
  };

  Factor left;
  Factor right;
  View output;
  bool accumulate = false;
  const float* bias = nullptr;  // One for each column of an f32 output.
  float scale = 1;
};

// Dense products through cuBLASLt, which is given all the memory that it may use.
class Products {
 public:
  Products();

  // `workspace` is aligned to 256 bytes.
  void use_workspace(std::byte* workspace, int64_t bytes);
  void queue(const Product& product, cudaStream_t stream) const;

 private:
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  std::byte* workspace_ = nullptr;
  uint64_t workspace_bytes_ = 0;
};

}  // namespace spikefit::cuda
