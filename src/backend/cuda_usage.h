#pragma once

#include <cstdint>

namespace spikefit {

// What nvidia-smi shows for this process, its CUDA context included, on the card whose UUID CUDA_VISIBLE_DEVICES
// holds, as a worker's does. Zero or less where NVML does not say, as in most containers.
int64_t gpu_bytes_of_this_process();

}  // namespace spikefit
