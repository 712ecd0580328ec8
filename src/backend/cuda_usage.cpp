#include "backend/cuda_usage.h"

#include <dlfcn.h>
#include <nvml.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <vector>

namespace spikefit {

int64_t gpu_bytes_of_this_process() {
  static void* const nvml = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  const auto call = []<typename... Args>(nvmlReturn_t (*function)(Args...), auto... args) {
    return function != nullptr && function(args...) == NVML_SUCCESS;
  };
#define NVML(name) reinterpret_cast<decltype(&(name))>(::dlsym(nvml, #name))
  static const bool started = nvml != nullptr && call(NVML(nvmlInit_v2));
  unsigned cards = 0;
  if (!started || !call(NVML(nvmlDeviceGetCount_v2), &cards)) return 0;

  int64_t bytes = 0;
  std::vector<nvmlProcessInfo_t> processes(1024);
  for (unsigned index = 0; index < cards; ++index) {
    nvmlDevice_t card = nullptr;
    auto count = static_cast<unsigned>(processes.size());
    if (!call(NVML(nvmlDeviceGetHandleByIndex_v2), index, &card) ||
        !call(NVML(nvmlDeviceGetComputeRunningProcesses_v3), card, &count, processes.data())) {
      continue;
    }
    for (const nvmlProcessInfo_t& process : std::span(processes).first(count)) {
      // NVML_VALUE_NOT_AVAILABLE is -1.
      if (process.pid == static_cast<unsigned>(::getpid())) {
        bytes = std::max(bytes, static_cast<int64_t>(process.usedGpuMemory));
      }
    }
  }
#undef NVML
  return bytes;
}

}  // namespace spikefit
