#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <vector>

#include "backend/nvml_processes.h"
#include "capacity/probe/libraries.h"

namespace spikefit::probe {
namespace {

void* nvml = nullptr;

// An older driver lacks some functions, which then fail like any other call.
template <typename Function, typename... Args>
nvmlReturn_t call(const char* name, Args... args) {
  auto* function = symbol<Function>(nvml, name);
  return function != nullptr ? function(args...) : NVML_ERROR_FUNCTION_NOT_FOUND;
}
#define CALL(name, ...) call<decltype(name)>(#name __VA_OPT__(, ) __VA_ARGS__)

Fault fault_of(Fault::Kind kind, nvmlReturn_t status) {
  auto* describe = symbol<decltype(nvmlErrorString)>(nvml, "nvmlErrorString");
  return Fault(kind, status, describe != nullptr ? describe(status) : std::to_string(status));
}

Uuid uuid_of(nvmlDevice_t device) {
  Uuid uuid;
  return CALL(nvmlDeviceGetUUID, device, uuid.bytes.data(), unsigned{sizeof uuid}) == NVML_SUCCESS ? uuid : Uuid();
}

// A MIG slice has its parent card's index.
int64_t index_of(nvmlDevice_t device, std::string uuid, const Inventory& cards) {
  nvmlDevice_t parent = nullptr;
  if (uuid.starts_with("MIG-") && CALL(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, device, &parent) == NVML_SUCCESS) {
    uuid = uuid_of(parent).get();
  }
  for (uint32_t index = 0; index < cards.count; ++index) {
    if (cards.uuids.at(index).get() == uuid) return index;
  }
  return -1;
}

nvmlReturn_t read_memory(nvmlDevice_t device, Reading& reading) {
  const auto keep = [&](const auto& memory, nvmlReturn_t status) {
    reading.free_bytes = memory.free;
    reading.total_bytes = memory.total;
    return status;
  };
  nvmlMemory_v2_t second{.version = nvmlMemory_v2};
  if (CALL(nvmlDeviceGetMemoryInfo_v2, device, &second) == NVML_SUCCESS) return keep(second, NVML_SUCCESS);
  // The second version has failed under WSL2, where the first works.
  nvmlMemory_t first{};
  return keep(first, CALL(nvmlDeviceGetMemoryInfo, device, &first));
}

void read_holders(nvmlDevice_t device, Reading& reading) {
  std::vector<nvmlProcessInfo_t> all;
  for (const char* kind : {"Compute", "Graphics"}) {
    std::ranges::copy_if(nvml_processes(nvml, device, kind), std::back_inserter(all), [&](const auto& each) {
      return std::ranges::count(all, each.pid, &nvmlProcessInfo_t::pid) == 0;
    });
  }
  // NVML_VALUE_NOT_AVAILABLE is -1.
  const auto bytes = [](const nvmlProcessInfo_t& each) { return static_cast<int64_t>(each.usedGpuMemory); };
  std::ranges::stable_sort(all, std::greater(), bytes);
  all.resize(std::min(all.size(), kMaxHolders));
  for (const nvmlProcessInfo_t& each : all) {
    Holder& holder = reading.holders.at(reading.holder_count++);
    holder = {.pid = each.pid, .bytes = bytes(each)};
    if (CALL(nvmlSystemGetProcessName, each.pid, holder.name.bytes.data(), unsigned{sizeof(Name)}) != NVML_SUCCESS) {
      holder.name = {};
    }
  }
}

}  // namespace

Inventory open_nvml() {
  Inventory inventory;
  nvml = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (nvml == nullptr) return {.fault = Fault(Fault::no_nvml)};
  unsigned count = 0;
  nvmlReturn_t status = CALL(nvmlInit_v2);
  if (status == NVML_SUCCESS) status = CALL(nvmlDeviceGetCount_v2, &count);
  if (status != NVML_SUCCESS) return {.fault = fault_of(Fault::nvml_cannot_start, status)};
  inventory.count = std::min<unsigned>(count, kMaxCards);
  for (unsigned index = 0; index < inventory.count; ++index) {
    nvmlDevice_t device = nullptr;
    if (CALL(nvmlDeviceGetHandleByIndex_v2, index, &device) == NVML_SUCCESS)
      inventory.uuids.at(index) = uuid_of(device);
  }
  return inventory;
}

Reading read_card(const Question& question, const Inventory& cards) {
  const std::string uuid = question.uuid.get();
  Reading reading;
  reading.uuid.set(uuid);
  nvmlDevice_t device = nullptr;
  nvmlReturn_t status = CALL(nvmlDeviceGetHandleByUUID, uuid.c_str(), &device);
  if (status != NVML_SUCCESS) {
    // The CUDA driver gives a UUID's bytes only, so a slice cannot be told from a card until now.
    const std::string slice = "MIG" + uuid.substr(std::min<size_t>(3, uuid.size()));
    if (CALL(nvmlDeviceGetHandleByUUID, slice.c_str(), &device) != NVML_SUCCESS) {
      reading.fault = fault_of(Fault::cannot_open, status);
      return reading;
    }
    reading.uuid.set(slice);
  }
  if (CALL(nvmlDeviceGetName, device, reading.name.bytes.data(), unsigned{sizeof(Name)}) != NVML_SUCCESS) {
    reading.name = {};
  }
  reading.index = index_of(device, reading.uuid.get(), cards);
  status = read_memory(device, reading);
  if (status == NVML_SUCCESS && reading.total_bytes == 0) status = NVML_ERROR_NOT_SUPPORTED;
  if (status != NVML_SUCCESS) reading.fault = fault_of(Fault::cannot_read, status);
  if (question.with_holders) read_holders(device, reading);
  return reading;
}

}  // namespace spikefit::probe
