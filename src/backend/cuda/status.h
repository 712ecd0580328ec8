#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "backend/cuda_table.h"

namespace spikefit::cuda {

using Cause = SpikefitCudaError::Cause;

// A failure that the user can do something about. Any other exception is reported as a fault of the program.
struct Failure : std::runtime_error {
  Failure(Cause cause, const std::string& text);

  SpikefitCudaError facts;
};

// These throw unless the call succeeded. `action` completes "Cannot ...", for a fault of the program.
void check(cudaError_t status, std::string_view action);
void check(cublasStatus_t status, std::string_view action);

// The library's description of a status, and its name.
std::string describe(cudaError_t status);

// Owns a handle. The status of its release is ignored: it fails only after an error that was already reported.
template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { static_cast<void>(Release(handle)); }
};
template <typename Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

// Calls create(&handle, arguments...), and owns the result.
template <typename Owner>
Owner create(std::string_view action, auto* function, auto... arguments) {
  typename Owner::pointer handle = nullptr;
  check(function(&handle, arguments...), action);
  return Owner(handle);
}

}  // namespace spikefit::cuda
