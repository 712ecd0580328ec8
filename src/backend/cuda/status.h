#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <string_view>

#include "spikefit/error.h"

namespace spikefit::cuda {

// Throw "Cannot <action>: <cause>." unless the call succeeded.
void check(cudaError_t status, std::string_view action);
void check(cublasStatus_t status, std::string_view action);

// Throws `cuda_unavailable`, adding the driver's version and the module's.
[[noreturn]] void fail_unavailable(const std::string& sentence);

// A handle, and the call that releases it. That fails only after an error that has been reported.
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
