// cuBLASLt is column-major, so it sees each of our matrices transposed, and computes outputᵀ = rightᵀ · leftᵀ.

#include "backend/cuda/products.h"

#include <bit>

namespace spikefit::cuda {
namespace {

using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Description = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

MatrixLayout layout_of(const View& matrix) {
  const cudaDataType type = matrix.format == Format::f32    ? CUDA_R_32F
                            : matrix.format == Format::bf16 ? CUDA_R_16BF
                                                            : CUDA_R_16F;
  return create<MatrixLayout>("describe a matrix", cublasLtMatrixLayoutCreate, type,
                              static_cast<uint64_t>(matrix.columns), static_cast<uint64_t>(matrix.rows),
                              int64_t{matrix.pitch} / element_bytes(matrix.format));
}

// The alignment of every row, in bytes, up to the 256 that cuBLASLt assumes.
uint32_t alignment_of(const View& matrix) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(matrix.data) | static_cast<uint64_t>(matrix.pitch) | 256;
  return 1U << std::countr_zero(bits);
}

Description describe(const Product& product) {
  auto description =
      create<Description>("describe a product", cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    check(cublasLtMatmulDescSetAttribute(description.get(), name, &value, sizeof value), "describe a product");
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{product.right.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  set(CUBLASLT_MATMUL_DESC_TRANSB, int32_t{product.left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  return description;
}

Preference prefer(const Product& product, uint64_t workspace_bytes) {
  auto preference = create<Preference>("limit a product", cublasLtMatmulPreferenceCreate);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &value, sizeof value), "limit a product");
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  // A sum that is split is joined in fp32, in a step of its own, and so in a fixed order.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(product.right.matrix));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(product.left.matrix));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(product.added()));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(product.output));
  return preference;
}

}  // namespace

Products::Products() : handle_(create<decltype(handle_)>("start cuBLASLt", cublasLtCreate)) {}

void Products::use_workspace(std::byte* workspace, int64_t bytes) {
  workspace_ = workspace;
  workspace_bytes_ = static_cast<uint64_t>(bytes);
}

void Products::queue(const Product& product, cudaStream_t stream) const {
  const View& left = product.left.matrix;
  const std::string action = "multiply " + std::to_string(product.output.rows) + " by " +
                             std::to_string(product.depth()) + " by " + std::to_string(product.output.columns);
  const Description description = describe(product);
  const MatrixLayout a = layout_of(product.right.matrix);
  const MatrixLayout b = layout_of(left);
  const MatrixLayout c = layout_of(product.added());
  const MatrixLayout d = layout_of(product.output);

  // This takes the library's first choice and times nothing, since the same product must always round alike.
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  check(cublasLtMatmulAlgoGetHeuristic(handle_.get(), description.get(), a.get(), b.get(), c.get(), d.get(),
                                       prefer(product, workspace_bytes_).get(), 1, &choice, &found),
        action);
  check(found > 0 ? choice.state : CUBLAS_STATUS_NOT_SUPPORTED, action);

  const float beta = product.addend ? product.addend_scale : 0;
  check(cublasLtMatmul(handle_.get(), description.get(), &product.scale, product.right.matrix.data, a.get(), left.data,
                       b.get(), &beta, product.added().data, c.get(), product.output.data, d.get(), &choice.algo,
                       workspace_, workspace_bytes_, stream),
        action);
}

}  // namespace spikefit::cuda
