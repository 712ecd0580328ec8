#pragma once

#include "backend/cuda/profile.h"
#include "backend/cuda/status.h"
#include "backend/cuda/view.h"

namespace spikefit::cuda {

// output = scale * left · right + addend_scale * addend. Sums are in fp32.
struct Product {
  struct Factor {
    View matrix;
    bool transposed = false;
  };

  Factor left;
  Factor right;
  View output;
  float scale = 1;
  View addend;  // May be absent, or `output` itself.
  float addend_scale = 1;

  // cuBLASLt needs a matrix to add even where it adds none.
  const View& added() const { return addend ? addend : output; }
  int64_t depth() const { return left.transposed ? left.matrix.rows : left.matrix.columns; }
  Cost cost() const {
    const auto unless_left = [&](const View& view) { return view.data == left.matrix.data ? View{} : view; };
    const View added_apart = addend.data == right.matrix.data ? View{} : unless_left(addend);
    return {bytes_of(left.matrix, unless_left(right.matrix), output, added_apart),
            2 * depth() * output.rows * output.columns};
  }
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
