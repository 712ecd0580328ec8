// libnvidia-ml.so.1, against NVIDIA's own header. A handle is the card's place in the file, from 1.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstdio>
#include <cstring>

#include "cards.h"

namespace {

using stand_in::Card;

nvmlDevice_t handle(size_t place) { return reinterpret_cast<nvmlDevice_t>(place + 1); }  // NOLINT(*-no-int-to-ptr)
size_t place(nvmlDevice_t device) { return reinterpret_cast<size_t>(device) - 1; }

// Runs `work` on the cards, unless the file gives `function` a fault.
template <typename Work>
nvmlReturn_t answer(const char* function, Work work, const std::string& uuid = {}) {
  const auto [cards, error] = stand_in::enter(function, uuid);
  return static_cast<nvmlReturn_t>(error != 0 ? error : work(cards));
}

nvmlReturn_t copy(const std::string& text, char* into, unsigned size) {
  std::snprintf(into, size, "%s", text.c_str());
  return text.size() < size ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

template <typename Memory>
nvmlReturn_t fill(const Card& card, Memory* memory) {
  memory->total = card.total_mb << 20;
  memory->free = card.free_mb << 20;
  // The driver keeps some for itself, so that total - used is not what is free.
  memory->used = (memory->total - memory->free) / 2;
  return static_cast<nvmlReturn_t>(card.memory_error);
}

nvmlReturn_t list(const Card& card, unsigned* count, void* entries, size_t entry_bytes) {
  const bool has_room = card.holders.size() <= *count;
  *count = card.holders.size();
  if (!has_room) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (size_t i = 0; const stand_in::Holder& holder : card.holders) {
    const long long bytes = holder.mb < 0 ? NVML_VALUE_NOT_AVAILABLE : holder.mb << 20;
    const nvmlProcessInfo_t entry{.pid = holder.pid, .usedGpuMemory = static_cast<unsigned long long>(bytes)};
    std::memcpy(static_cast<char*>(entries) + i++ * entry_bytes, &entry, sizeof entry);
  }
  return NVML_SUCCESS;
}

}  // namespace

const char* nvmlErrorString(nvmlReturn_t result) {
  return result == NVML_ERROR_NOT_SUPPORTED ? "Not Supported" : "Unknown Error";
}

nvmlReturn_t nvmlInit_v2() {
  return answer(__func__, [](const auto&) { return NVML_SUCCESS; });
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  return answer(__func__, [&](const auto& cards) {
    *count = 0;
    for (const Card& card : cards) *count += card.is_slice() ? 0 : 1;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return answer(__func__, [&](const auto& cards) {
    for (size_t i = 0; i < cards.size(); ++i) {
      *device = handle(i);
      if (!cards[i].is_slice() && index-- == 0) return NVML_SUCCESS;
    }
    return NVML_ERROR_INVALID_ARGUMENT;
  });
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  return answer(
      __func__,
      [&](const auto& cards) {
        for (size_t i = 0; i < cards.size(); ++i) {
          *device = handle(i);
          if (cards[i].uuid == uuid) return NVML_SUCCESS;
        }
        return NVML_ERROR_NOT_FOUND;
      },
      uuid);
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t slice, nvmlDevice_t* device) {
  return answer(__func__, [&](const auto& cards) {
    size_t i = place(slice);
    while (cards.at(i).is_slice()) --i;
    *device = handle(i);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  return answer(__func__, [&](const auto& cards) { return copy(cards.at(place(device)).uuid, uuid, length); });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  return answer(__func__, [&](const auto& cards) { return copy(cards.at(place(device)).name, name, length); });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return answer(__func__, [&](const auto& cards) { return fill(cards.at(place(device)), memory); });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return answer(__func__, [&](const auto& cards) { return fill(cards.at(place(device)), memory); });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* infos) {
  return answer(__func__,
                [&](const auto& cards) { return list(cards.at(place(device)), count, infos, sizeof *infos); });
}

// As in drivers 535.43 to 535.86, whose entries end in a field that the header lacks.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* infos) {
  return answer(__func__,
                [&](const auto& cards) { return list(cards.at(place(device)), count, infos, sizeof *infos + 8); });
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char* name, unsigned length) {
  return answer(__func__, [&](const auto& cards) {
    for (const Card& card : cards) {
      for (const stand_in::Holder& holder : card.holders) {
        if (holder.pid == pid) return copy(holder.name, name, length);
      }
    }
    return NVML_ERROR_NOT_FOUND;
  });
}
