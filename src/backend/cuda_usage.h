#pragma once

#include <cstdint>

namespace spikefit {

// The memory that nvidia-smi shows for this process on its card, the CUDA context included. It is zero where NVML does
// not say, as in most containers.
int64_t gpu_bytes_of_this_process();

}  // namespace spikefit
