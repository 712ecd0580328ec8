#include "capacity/devices.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "base/spelling.h"
#include "capacity/host.h"
#include "capacity/library.h"
#include "capacity/selection.h"

namespace spikefit {
namespace {

struct Driver {
  std::mutex mutex;
  Library cuda{"cuda", "The CUDA driver"};
  Library nvml{"nvml", "NVML"};

  // Both libraries start at once, so that their time limits run together.
  const Library::Listing& cuda_listing() {
    cuda.reap();
    cuda.start();
    nvml.start();
    return cuda.listing();
  }
};

Driver& driver() {
  static Driver instance;
  return instance;
}

std::optional<std::string> setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

double in_mb(uint64_t bytes) { return static_cast<double>(bytes) / kBytesPerMb; }

Memory from_reading(const probe::Reading& reading) {
  Memory memory{.reason = reading.error.get(), .gpu_uuid = reading.uuid.get(), .pin = reading.uuid.get()};
  if (reading.error.empty()) memory.amounts = {in_mb(reading.free_bytes), in_mb(reading.total_bytes)};
  if (reading.index >= 0) memory.gpu_index = reading.index;
  if (!reading.name.empty()) memory.gpu_name = reading.name.get();
  for (uint32_t i = 0; i < reading.holder_count; ++i) {
    const probe::Holder& holder = reading.holders.at(i);
    Capacity::Process& process = memory.processes.emplace_back(Capacity::Process{.pid = holder.pid});
    if (holder.bytes >= 0) process.used_mb = in_mb(holder.bytes);
    if (holder.name.empty()) continue;
    // Another user chose this name, and a terminal will show it.
    process.name = holder.name.get();
    std::ranges::replace_if(*process.name, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  }
  return memory;
}

Memory read_gpu_memory(int64_t local_rank) {
  const std::lock_guard lock(driver().mutex);
  const Library::Listing& cuda = driver().cuda_listing();
  if (!cuda.error.empty()) return {.reason = cuda.error};
  const Library::Listing& nvml = driver().nvml.listing();
  const Visibility visibility{setting("CUDA_VISIBLE_DEVICES"), setting("NVIDIA_VISIBLE_DEVICES"), cuda.uuids,
                              nvml.uuids};
  const Selection selection = select_card(visibility, local_rank);
  if (selection.uuid.empty()) return {.reason = selection.reason, .pin = ""};
  return from_reading(driver().nvml.read(selection.uuid));
}

}  // namespace

bool has_gpu_driver() {
  // Remembered, so that a caller who wants the CPU does not queue behind a hung read.
  static const bool installed = [] {
    const std::lock_guard lock(driver().mutex);
    return driver().cuda_listing().installed;
  }();
  return installed;
}

Device default_device() {
  const std::string asked = setting("DEVICE").value_or("");
  if (asked.empty()) return has_gpu_driver() ? Device::cuda : Device::cpu;
  if (lower_case(asked) == "cuda") return Device::cuda;
  if (lower_case(asked) == "cpu") return Device::cpu;
  fail_uncoded(ErrorKind::invalid_request, "The DEVICE variable must be cuda or cpu, not {:.60?}.", asked);
}

Memory read_memory(Device device, int64_t local_rank) {
  return device == Device::cpu ? read_host_memory() : read_gpu_memory(local_rank);
}

Memory read_card(const std::string& uuid) {
  const std::lock_guard lock(driver().mutex);
  return from_reading(driver().nvml.read(uuid));
}

std::optional<Memory> imagined_memory(const CapacityOptions& options) {
  const auto& free = options.gpu_free_mb;
  const auto& total = options.gpu_total_mb;
  if (!free && !total) return {};
  if (!free || !total) {
    throw InvalidRequest(free ? "gpu_total_mb" : "gpu_free_mb", "Give both gpu_free_mb and gpu_total_mb, or neither.");
  }
  if (!std::isfinite(*total) || *total <= 0) {
    throw InvalidRequest("gpu_total_mb", fmt::format("gpu_total_mb must be a finite number above 0, not {}.", *total));
  }
  if (std::isnan(*free) || *free < 0 || *free > *total) {
    throw InvalidRequest("gpu_free_mb",
                         fmt::format("gpu_free_mb must be from 0 to gpu_total_mb ({}), not {}.", *total, *free));
  }
  return Memory{.amounts = Memory::Amounts{*free, *total}, .hypothetical = true};
}

std::vector<Memory> read_cards() {
  const std::lock_guard lock(driver().mutex);
  // A copy, as a read that fails replaces it.
  const Library::Listing listing = driver().nvml.listing();
  std::vector<Memory> cards;
  for (const std::string& uuid : listing.uuids) {
    if (!uuid.empty()) cards.push_back(from_reading(driver().nvml.read(uuid)));
  }
  return cards;
}

}  // namespace spikefit
