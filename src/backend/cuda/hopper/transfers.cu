#include <cudaTypedefs.h>

#include "backend/cuda/hopper/transfers.cuh"

namespace spikefit::cuda::hopper {
namespace {

// It is the driver's, to which the module is not linked.
PFN_cuTensorMapEncodeTiled_v12000 find_encoder() {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault),
        "find the driver's copy engine");
  if (function == nullptr) throw std::logic_error("The driver cannot describe a matrix for its copy engine.");
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

}  // namespace

Boxes::Boxes(const View& matrix, int box_rows) {
  static const auto encode = find_encoder();
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(matrix.columns) * element_bytes(matrix.format),
                              static_cast<cuuint64_t>(matrix.rows)};
  const auto pitch = static_cast<cuuint64_t>(matrix.pitch);
  const cuuint32_t box[] = {kPanelRowBytes, static_cast<cuuint32_t>(box_rows)}, steps[] = {1, 1};
  const CUresult status = encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, matrix.data, sizes, &pitch, box, steps,
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw std::logic_error("The driver refused a matrix for its copy engine, with status " + std::to_string(status));
  }
}

}  // namespace spikefit::cuda::hopper
