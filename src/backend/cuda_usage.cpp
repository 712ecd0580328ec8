#include "backend/cuda_usage.h"

#include <dlfcn.h>
#include <nvml.h>
#include <unistd.h>

#include <cstdlib>

#include "backend/nvml_processes.h"

namespace spikefit {

int64_t gpu_bytes_of_this_process() {
  const char* uuid = std::getenv("CUDA_VISIBLE_DEVICES");
  if (uuid == nullptr) return 0;
  static void* const nvml = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  const auto call = [](auto* function, auto... args) {
    return function != nullptr && function(args...) == NVML_SUCCESS;
  };
#define NVML(name) reinterpret_cast<decltype(&(name))>(::dlsym(nvml, #name))
  static const bool started = nvml != nullptr && call(NVML(nvmlInit_v2));
  nvmlDevice_t card = nullptr;
  if (!started || !call(NVML(nvmlDeviceGetHandleByUUID), uuid, &card)) return 0;
#undef NVML
  for (const nvmlProcessInfo_t& process : nvml_processes(nvml, card, "Compute")) {
    if (process.pid == static_cast<unsigned>(::getpid())) return static_cast<int64_t>(process.usedGpuMemory);
  }
  return 0;
}

}  // namespace spikefit
