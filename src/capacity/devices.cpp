#include "capacity/devices.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <utility>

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
// For all the cards that a query reads beside its own.
constexpr std::chrono::seconds kOthersPatience{2};

std::atomic<Clock::time_point> hung_until;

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

Memory memory_of(const Library::Answer& answer, std::optional<int> ordinal) {
  const auto& [reading, error] = answer;
  Memory memory{.reason = error, .gpu_uuid = reading.uuid.get(), .pin = reading.uuid.get(), .gpu_ordinal = ordinal};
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

Memory read_card(Library& nvml, const std::string& uuid, std::optional<int> ordinal) {
  Memory memory = memory_of(nvml.read(uuid), ordinal);
  memory.timed_out = nvml.timed_out();
  return memory;
}

// `listed` is NVML's list, which gives the index of a card that does not answer.
std::vector<Memory> read_several(Library& nvml, const std::vector<Selection>& cards,
                                 const std::vector<std::string>& listed, bool with_holders = false) {
  std::vector<std::string> uuids(cards.size());
  std::ranges::transform(cards, uuids.begin(), &Selection::uuid);
  const auto answers =
      nvml.try_read(uuids, with_holders, Clock::now() + (with_holders ? kQueryPatience : kOthersPatience));
  std::vector<Memory> read;
  read.reserve(cards.size());
  for (size_t card = 0; card < cards.size(); ++card) {
    Memory& memory = read.emplace_back(memory_of(answers[card], cards[card].ordinal));
    const auto place = std::ranges::find(listed, uuids[card]);
    if (!memory.gpu_index && place != listed.end()) memory.gpu_index = place - listed.begin();
  }
  return read;
}

double free_mb(const Memory& memory) { return memory.amounts ? memory.amounts->available_mb : -1; }

bool is_index(const std::string& gpu) { return gpu.find_first_not_of("0123456789") == std::string::npos; }

[[noreturn]] void fail_hidden(const std::string& gpu, const std::vector<Memory>& visible) {
  if (visible.empty()) fail_field("gpu", "gpu_without_cards", "gpu is {gpu}, but no card is visible.", gpu);
  std::vector<std::string> names;
  names.reserve(visible.size());
  for (const Memory& card : visible) names.push_back(card.gpu_index ? std::to_string(*card.gpu_index) : *card.gpu_uuid);
  fail_field("gpu", "gpu_not_visible", "gpu must be any or one of the visible cards ({cards}), not {gpu}.",
             fmt::to_string(fmt::join(names, ", ")), gpu);
}

// The place among the visible cards of the one that `gpu` chooses.
ptrdiff_t choose(const std::string& gpu, const std::vector<Memory>& visible) {
  if (gpu == kAnyGpu) return std::ranges::max_element(visible, {}, free_mb) - visible.begin();
  const auto is_named = [&](const Memory& card) {
    return is_index(gpu) ? card.gpu_index && std::to_string(*card.gpu_index) == gpu : abbreviates(gpu, *card.gpu_uuid);
  };
  const auto named = std::ranges::count_if(visible, is_named);
  if (named == 0) fail_hidden(gpu, visible);
  if (named > 1)
    fail_field("gpu", "gpu_ambiguous", "{gpu} names {count} visible cards. Give a whole UUID.", gpu, named);
  return std::ranges::find_if(visible, is_named) - visible.begin();
}

Memory read_gpu_memory(Driver& driver, int64_t local_rank, const std::optional<std::string>& gpu) {
  const std::lock_guard lock(driver.mutex);
  const bool names_card = gpu && gpu != kAnyGpu;
  if (pinned_card()) {
    Memory card = read_card(driver.nvml, *pinned_card(), 0);
    if (gpu) choose(*gpu, {card});
    return card;
  }
  const Library::Listing& cuda = driver.cuda_listing();
  if (names_card && !cuda.installed) fail_hidden(*gpu, {});
  // Where a named card cannot be found, the empty pin keeps the worker off every other card.
  const auto pin = names_card ? std::optional<std::string>("") : std::nullopt;
  if (cuda.error) return {.reason = cuda.error, .timed_out = driver.cuda.timed_out(), .pin = pin};
  const Library::Listing& nvml = driver.nvml.listing();
  if (gpu && is_index(*gpu) && nvml.error)
    return {.reason = nvml.error, .timed_out = driver.nvml.timed_out(), .pin = pin};

  const Visibility visibility{setting("CUDA_VISIBLE_DEVICES"), setting("NVIDIA_VISIBLE_DEVICES"), cuda.uuids,
                              nvml.uuids};
  std::vector<Selection> visible = visible_cards(visibility);
  if (names_card || (gpu && !visible.empty())) {
    std::vector<Memory> cards = read_several(driver.nvml, visible, visibility.nvml_uuids);
    const ptrdiff_t place = choose(*gpu, cards);
    Memory chosen = read_card(driver.nvml, visible[place].uuid, visible[place].ordinal);
    cards.erase(cards.begin() + place);
    chosen.others = std::move(cards);
    return chosen;
  }
  const Selection selection = select_card(visibility, local_rank);
  if (selection.uuid.empty()) return {.reason = selection.reason, .timed_out = driver.nvml.timed_out(), .pin = ""};
  Memory chosen = read_card(driver.nvml, selection.uuid, selection.ordinal);
  std::erase_if(visible, [&](const Selection& card) { return card.uuid == selection.uuid; });
  chosen.others = read_several(driver.nvml, visible, visibility.nvml_uuids);
  return chosen;
}

// Gives a slow driver more time. `read` takes a Driver.
template <typename Read>
Memory read_patiently(const Read& read) {
  Memory memory = read(driver());
  if (!memory.timed_out || Clock::now() < hung_until.load()) return memory;
  // This launch waits on helpers of its own, so that a server's queries do not wait with it.
  Driver patient(kLaunchPatience);
  memory = read(patient);
  if (memory.timed_out) hung_until = Clock::now() + kHungFor;
  return memory;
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

Memory read_memory(Device device, int64_t local_rank, const std::optional<std::string>& gpu) {
  return device == Device::cpu ? read_host_memory() : read_gpu_memory(driver(), local_rank, gpu);
}

Memory read_memory_for_launch(Device device, int64_t local_rank, const std::optional<std::string>& gpu) {
  if (device == Device::cpu) return read_host_memory();
  return read_patiently([&](Driver& asked) { return read_gpu_memory(asked, local_rank, gpu); });
}

Memory read_card_by_uuid(const std::string& uuid) {
  return read_patiently([&](Driver& asked) {
    const std::lock_guard lock(asked.mutex);
    return read_card(asked.nvml, uuid, {});
  });
}

std::vector<Memory> candidate_devices(const Request& request) {
  Memory chosen = read_memory_for_launch(*request.device, 0, request.gpu);
  if (request.gpu != kAnyGpu) return {std::move(chosen)};
  std::vector<Memory> cards = std::exchange(chosen.others, {});
  cards.insert(cards.begin(), std::move(chosen));
  std::ranges::stable_sort(cards, std::greater(), free_mb);
  return cards;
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
  std::vector<Selection> cards;
  for (const std::string& uuid : listing.uuids) {
    if (!uuid.empty()) cards.push_back({.uuid = uuid});
  }
  return read_several(driver().nvml, cards, listing.uuids, true);
}

}  // namespace spikefit
