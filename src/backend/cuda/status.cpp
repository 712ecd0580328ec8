#include "backend/cuda/status.h"

#include <cstdio>

namespace spikefit::cuda {
namespace {

[[noreturn]] void fail_internally(std::string_view action, const std::string& cause) {
  throw Failure(Cause::internal, "Cannot " + std::string(action) + ": " + cause + ".");
}

}  // namespace

Failure::Failure(Cause cause, const std::string& text)
    : std::runtime_error(text), facts{.cause = cause, .module_version = CUDART_VERSION} {
  if (cudaDriverGetVersion(&facts.driver_version) != cudaSuccess) facts.driver_version = 0;
  std::snprintf(facts.text, sizeof facts.text, "%s", text.c_str());
}

std::string describe(cudaError_t status) {
  return std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")";
}

void check(cudaError_t status, std::string_view action) {
  switch (status) {
    case cudaSuccess:
      return;
    case cudaErrorMemoryAllocation:
      throw Failure(Cause::card_memory, describe(status));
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
      throw Failure(Cause::unusable, describe(status));
    default:
      fail_internally(action, describe(status));
  }
}

void check(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string cause = std::string(cublasLtGetStatusString(status)) + " (" + cublasLtGetStatusName(status) + ")";
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw Failure(Cause::card_memory, cause);
  if (status == CUBLAS_STATUS_NOT_INITIALIZED || status == CUBLAS_STATUS_ARCH_MISMATCH) {
    throw Failure(Cause::unusable, cause);
  }
  fail_internally(action, cause);
}

}  // namespace spikefit::cuda
