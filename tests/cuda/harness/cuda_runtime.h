#pragma once

// Takes the place of the toolkit's header, so that the host compiler reads the kernels' own source.

#include <cuda_runtime_api.h>

#include "stand_in.h"
#include "threads.h"

#undef __launch_bounds__
#define __launch_bounds__(...)

inline const spikefit::harness::Index& threadIdx = spikefit::harness::thread_index;
inline const spikefit::harness::Index& blockIdx = spikefit::harness::block_index;
inline const spikefit::harness::Index& gridDim = spikefit::harness::grid_size;

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "A kernel's parameters are limited to 4 KB.");
  return spikefit::harness::launch_kernel(*config, [=] { kernel(arguments...); });
}
