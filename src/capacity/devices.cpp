#include "capacity/devices.h"

#include <atomic>
#include <chrono>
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

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kQueryPatience{4};
constexpr std::chrono::seconds kLaunchPatience{probe::kStartSeconds};
// A driver that has kept one launch waiting in vain is taken to have hung, and is not waited for again for this long.
constexpr auto kHungFor = 1min;

struct Driver {
  explicit Driver(std::chrono::seconds patience)
      : cuda(Library::Kind::cuda, patience), nvml(Library::Kind::nvml, patience) {}

  std::mutex mutex;
  Library cuda;
  Library nvml;

  // Both libraries start at once, so that their time limits run together.
  const Library::Listing& cuda_listing() {
    cuda.reap();
    cuda.start();
    nvml.start();
    return cuda.listing();
  }
};

Driver& driver() {
  static Driver instance(kQueryPatience);
  return instance;
}

std::optional<std::string>& pinned_card() {
  static std::optional<std::string> uuid;
  return uuid;
}

std::optional<std::string> setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

double in_mb(uint64_t bytes) { return static_cast<double>(bytes) / kBytesPerMb; }

Memory read_card(Library& nvml, const std::string& uuid, std::optional<int> ordinal) {
  const auto [reading, error] = nvml.read(uuid);
  Memory memory{.reason = error,
                .timed_out = nvml.timed_out(),
                .gpu_uuid = reading.uuid.get(),
                .pin = reading.uuid.get(),
                .gpu_ordinal = ordinal};
  if (!error) memory.amounts = {in_mb(reading.free_bytes), in_mb(reading.total_bytes)};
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

Memory read_gpu_memory(Driver& driver, int64_t local_rank) {
  const std::lock_guard lock(driver.mutex);
  if (pinned_card()) return read_card(driver.nvml, *pinned_card(), 0);
  const Library::Listing& cuda = driver.cuda_listing();
  if (cuda.error) return {.reason = cuda.error, .timed_out = driver.cuda.timed_out()};
  const Library::Listing& nvml = driver.nvml.listing();
  const Visibility visibility{setting("CUDA_VISIBLE_DEVICES"), setting("NVIDIA_VISIBLE_DEVICES"), cuda.uuids,
                              nvml.uuids};
  const Selection selection = select_card(visibility, local_rank);
  if (selection.uuid.empty()) return {.reason = selection.reason, .timed_out = driver.nvml.timed_out(), .pin = ""};
  return read_card(driver.nvml, selection.uuid, selection.ordinal);
}

}  // namespace

bool has_gpu_driver() {
  // The answer is remembered, so that a caller who wants the CPU does not queue behind a hung read.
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
  fail(ErrorKind::invalid_request, "bad_device_variable", "The DEVICE variable must be cuda or cpu, not {value:.60?}.",
       asked);
}

Memory read_memory(Device device, int64_t local_rank) {
  return device == Device::cpu ? read_host_memory() : read_gpu_memory(driver(), local_rank);
}

Memory read_memory_for_launch(Device device, int64_t local_rank) {
  static std::atomic<Clock::time_point> hung_until;
  Memory memory = read_memory(device, local_rank);
  if (!memory.timed_out || Clock::now() < hung_until.load()) return memory;
  // This launch waits on helpers of its own, so that a server's queries do not wait with it.
  Driver patient(kLaunchPatience);
  memory = read_gpu_memory(patient, local_rank);
  if (memory.timed_out) hung_until = Clock::now() + kHungFor;
  return memory;
}

void pin_process(const std::string& uuid) {
  ::setenv("CUDA_VISIBLE_DEVICES", uuid.c_str(), 1);
  pinned_card() = uuid;
}

int ordinal_of(const Memory& memory) {
  // Without a pin there is no working driver, which the engine will report.
  if (memory.gpu_ordinal || !memory.pin) return memory.gpu_ordinal.value_or(0);
  if (!memory.gpu_uuid) throw Error(ErrorKind::cuda_unavailable, *memory.reason);
  fail(ErrorKind::cuda_unavailable, "gpu_not_shown",
       "The CUDA driver does not show {uuid} to this process. Set CUDA_VISIBLE_DEVICES to it.", *memory.gpu_uuid);
}

std::optional<Memory> imagined_memory(const CapacityOptions& options) {
  const auto& free = options.gpu_free_mb;
  const auto& total = options.gpu_total_mb;
  if (!free && !total) return {};
  if (!free || !total) {
    fail_field(free ? "gpu_total_mb" : "gpu_free_mb", "half_an_imagined_card",
               "Give both gpu_free_mb and gpu_total_mb, or neither.");
  }
  if (!std::isfinite(*total) || *total <= 0) {
    fail_field("gpu_total_mb", "bad_gpu_total", "gpu_total_mb must be a finite number above 0, not {value}.", *total);
  }
  if (std::isnan(*free) || *free < 0 || *free > *total) {
    fail_field("gpu_free_mb", "bad_gpu_free", "gpu_free_mb must be from 0 to gpu_total_mb ({total}), not {value}.",
               *total, *free);
  }
  return Memory{.amounts = Memory::Amounts{*free, *total}, .hypothetical = true};
}

std::vector<Memory> read_cards() {
  const std::lock_guard lock(driver().mutex);
  // This is a copy, because a read that fails replaces the listing.
  const Library::Listing listing = driver().nvml.listing();
  std::vector<Memory> cards;
  for (const std::string& uuid : listing.uuids) {
    if (!uuid.empty()) cards.push_back(read_card(driver().nvml, uuid, {}));
  }
  return cards;
}

}  // namespace spikefit
