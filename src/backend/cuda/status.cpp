#include "backend/cuda/status.h"

namespace spikefit::cuda {
namespace {

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string sentence(std::string_view action, const char* cause, const char* name) {
  return "Cannot " + std::string(action) + ": " + cause + " (" + name + ").";
}

}  // namespace

void fail_unavailable(const std::string& sentence) {
  int driver = 0;
  const bool found = cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0;
  throw Error(ErrorKind::cuda_unavailable,
              sentence + (found ? " The driver supports CUDA " + version_text(driver) : " No NVIDIA driver answers") +
                  ", and the module was built with CUDA " + version_text(CUDART_VERSION) + ".");
}

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  const std::string message = sentence(action, cudaGetErrorString(status), cudaGetErrorName(status));
  switch (status) {
    case cudaErrorMemoryAllocation:
      throw Error(ErrorKind::out_of_memory, message);
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorCompatNotSupportedOnDevice:
    case cudaErrorDevicesUnavailable:
    case cudaErrorECCUncorrectable:
    case cudaErrorInitializationError:
    case cudaErrorInsufficientDriver:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorNoDevice:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorSystemNotReady:
    case cudaErrorUnsupportedPtxVersion:
      fail_unavailable(message);
    default:
      throw Error(ErrorKind::internal, message);
  }
}

void check(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message = sentence(action, cublasLtGetStatusString(status), cublasLtGetStatusName(status));
  if (status == CUBLAS_STATUS_NOT_INITIALIZED || status == CUBLAS_STATUS_ARCH_MISMATCH) fail_unavailable(message);
  throw Error(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorKind::out_of_memory : ErrorKind::internal, message);
}

}  // namespace spikefit::cuda
