#pragma once

#include <cstdint>

namespace spikefit {

// What nvidia-smi shows for this process, its CUDA context included. Zero where NVML does not list it, as in most
// containers and on a MIG slice.
int64_t gpu_bytes_of_this_process();

}  // namespace spikefit
