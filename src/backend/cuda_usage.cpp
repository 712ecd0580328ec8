#include "backend/cuda_usage.h"

#include <dlfcn.h>
#include <nvml.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "backend/nvml_processes.h"

namespace spikefit {
namespace {

bool succeeds(auto* function, auto... arguments) {
  return function != nullptr && function(arguments...) == NVML_SUCCESS;
}

#define NVML(name) reinterpret_cast<decltype(&(name))>(::dlsym(nvml, #name))

// The card or MIG slice whose UUID is in CUDA_VISIBLE_DEVICES, as it is for a lone worker. Otherwise, every card.
std::vector<nvmlDevice_t> cards_to_search(void* nvml) {
  const char* uuid = std::getenv("CUDA_VISIBLE_DEVICES");
  nvmlDevice_t card = nullptr;
  if (uuid != nullptr && succeeds(NVML(nvmlDeviceGetHandleByUUID), uuid, &card)) return {card};
  std::vector<nvmlDevice_t> cards;
  unsigned count = 0;
  if (!succeeds(NVML(nvmlDeviceGetCount_v2), &count)) return cards;
  for (unsigned index = 0; index < count; ++index) {
    if (succeeds(NVML(nvmlDeviceGetHandleByIndex_v2), index, &card)) cards.push_back(card);
  }
  return cards;
}

}  // namespace

int64_t gpu_bytes_of_this_process() {
  static void* const nvml = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  static const bool started = nvml != nullptr && succeeds(NVML(nvmlInit_v2));
  if (!started) return 0;
  int64_t most = 0;
  for (nvmlDevice_t card : cards_to_search(nvml)) {
    for (const nvmlProcessInfo_t& process : nvml_processes(nvml, card, "Compute")) {
      if (process.pid != static_cast<unsigned>(::getpid())) continue;
      most = std::max(most, static_cast<int64_t>(process.usedGpuMemory));
    }
  }
  return most;
}

#undef NVML

}  // namespace spikefit
