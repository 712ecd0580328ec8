#pragma once

#include <dlfcn.h>
#include <nvml.h>

#include <algorithm>
#include <string>
#include <vector>

namespace spikefit {

// The "Compute" or "Graphics" processes on a card, from an NVML that has been started. Empty where it does not say.
inline std::vector<nvmlProcessInfo_t> nvml_processes(void* nvml, nvmlDevice_t card, const std::string& kind) {
  constexpr unsigned kRoom = 1024;
  // Both versions declare the same entries, but drivers 535.43 to 535.86 write wider ones in the third.
  for (const char* version : {"_v2", "_v3"}) {
    const std::string name = "nvmlDeviceGet" + kind + "RunningProcesses" + version;
    const auto list = reinterpret_cast<decltype(&nvmlDeviceGetComputeRunningProcesses_v3)>(::dlsym(nvml, name.c_str()));
    std::vector<nvmlProcessInfo_t> processes(kRoom);
    unsigned count = kRoom;
    if (list == nullptr || list(card, &count, processes.data()) != NVML_SUCCESS) continue;
    processes.resize(std::min(count, kRoom));
    return processes;
  }
  return {};
}

}  // namespace spikefit
