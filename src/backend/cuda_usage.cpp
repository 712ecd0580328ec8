#include "backend/cuda_usage.h"

#include <dlfcn.h>
#include <nvml.h>
#include <unistd.h>

#include <cstdlib>
#include <span>
#include <vector>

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
  std::vector<nvmlProcessInfo_t> processes(1024);
  auto count = static_cast<unsigned>(processes.size());
  const bool listed = started && call(NVML(nvmlDeviceGetHandleByUUID), uuid, &card) &&
                      call(NVML(nvmlDeviceGetComputeRunningProcesses_v3), card, &count, processes.data());
#undef NVML
  for (const nvmlProcessInfo_t& process : std::span(processes).first(listed ? count : 0)) {
    if (process.pid == static_cast<unsigned>(::getpid())) return static_cast<int64_t>(process.usedGpuMemory);
  }
  return 0;
}

}  // namespace spikefit
