#include "capacity/report.h"

#include <algorithm>

#include "base/cgroup.h"
#include "capacity/devices.h"

namespace spikefit {
namespace {

template <typename T>
std::optional<std::string> reason_text(const T& object) {
  return object.reason ? std::optional(object.reason->text) : std::nullopt;
}

template <typename T>
T with_amounts(T object, const Memory& memory) {
  if (memory.amounts) {
    object.available_mb = memory.amounts->available_mb;
    object.total_mb = memory.amounts->total_mb;
  }
  return object;
}

}  // namespace

Json to_json(const Capacity& report) { return wire::write(report); }

Capacity capacity_from_json(const Json& json) { return wire::read<Capacity>(json); }

Devices read_devices() {
  const Memory selected = read_memory(Device::cuda);
  std::vector<Memory> cards = read_cards();
  // A MIG slice is not in NVML's list, and without NVML there is no list.
  if (selected.gpu_uuid && std::ranges::count(cards, selected.gpu_uuid, &Memory::gpu_uuid) == 0) {
    cards.push_back(selected);
  }
  Devices devices{.default_device = default_device(),
                  .gpu_found = has_gpu_driver(),
                  .reason = selected.gpu_uuid ? std::nullopt : selected.reason,
                  .host = with_amounts(Devices::Host{.threads = usable_threads()}, read_memory(Device::cpu))};
  for (const Memory& card : cards) {
    const bool is_selected = card.gpu_uuid == selected.gpu_uuid;
    const Devices::Card row{
        .gpu_index = card.gpu_index,
        .gpu_name = card.gpu_name,
        .gpu_uuid = card.gpu_uuid.value_or(""),
        .reason = card.reason,
        .processes = card.processes,
        .selected = is_selected,
        .visible = is_selected || std::ranges::count(selected.others, card.gpu_uuid, &Memory::gpu_uuid) > 0};
    devices.cards.push_back(with_amounts(row, card));
  }
  return devices;
}

namespace wire {

// clang-format off
const Object<Capacity>& describe(Of<Capacity>) {
  static const Object<Capacity> object{"Capacity",
      "Whether a request fits, in MiB. `fits` is null when the report is unchecked, which allows a launch", {
    {"checked", &Capacity::checked},
    {"fits", &Capacity::fits},
    {"reason", &Capacity::reason},
    {"reason_message", &Capacity::reason_message},
    {"device", &Capacity::device},
    {"gpu_index", &Capacity::gpu_index},
    {"gpu_name", &Capacity::gpu_name},
    {"gpu_uuid", &Capacity::gpu_uuid},
    {"available_mb", &Capacity::available_mb},
    {"total_mb", &Capacity::total_mb},
    {"required_mb", &Capacity::required_mb},
    {"planned_mb", &Capacity::planned_mb},
    {"reserve_mb", &Capacity::reserve_mb},
    {"optimizer_mb", &Capacity::optimizer_mb},
    {"activation_mb", &Capacity::activation_mb},
    {"parameters", &Capacity::parameters},
    {"vocab_size", &Capacity::vocab_size},
    {"effective_seq_len", &Capacity::effective_seq_len},
    {"breakdown", &Capacity::breakdown},
    {"remedies", &Capacity::remedies},
    {"processes", &Capacity::processes},
    {"hypothetical", &Capacity::hypothetical},
    {"ranks", &Capacity::ranks},
    {"disk_mb", &Capacity::disk_mb},
    {"other_gpus", &Capacity::other_gpus, KeyKind::added},
    {"estimated_seconds", &Capacity::estimated_seconds},
    {"notes", &Capacity::notes, KeyKind::added},
  }};
  return object;
}

const Object<Capacity::OtherGpu>& describe(Of<Capacity::OtherGpu>) {
  static const Object<Capacity::OtherGpu> object{"OtherGpu",
      "Another visible card, and whether the request would fit there", {
    {"gpu_index", &Capacity::OtherGpu::gpu_index},
    {"gpu_uuid", &Capacity::OtherGpu::gpu_uuid},
    {"gpu_name", &Capacity::OtherGpu::gpu_name},
    {"available_mb", &Capacity::OtherGpu::available_mb},
    {"fits", &Capacity::OtherGpu::fits},
  }};
  return object;
}

const Object<Capacity::Part>& describe(Of<Capacity::Part>) {
  static const Object<Capacity::Part> object{"Part", "One use of the planned memory", {
    {"name", &Capacity::Part::name},
    {"mb", &Capacity::Part::mb},
  }};
  return object;
}

const Object<Capacity::Remedy>& describe(Of<Capacity::Remedy>) {
  static const Object<Capacity::Remedy> object{"Remedy",
      "The largest value of `field` that would fit if it alone changed", {
    {"field", &Capacity::Remedy::field},
    {"value", &Capacity::Remedy::value},
    {"required_mb", &Capacity::Remedy::required_mb},
  }};
  return object;
}

const Object<Capacity::Process>& describe(Of<Capacity::Process>) {
  static const Object<Capacity::Process> object{"Process", "A process that holds memory on the card", {
    {"pid", &Capacity::Process::pid},
    {"name", &Capacity::Process::name},
    {"used_mb", &Capacity::Process::used_mb},
    {"job_id", &Capacity::Process::job_id, KeyKind::omitted_unset},
    {"owner", &Capacity::Process::owner, KeyKind::omitted_unset},
  }};
  return object;
}

const Object<Devices>& describe(Of<Devices>) {
  static const Object<Devices> object{"Devices", "The host and its cards. `reason` says why no card is selected", {
    {"default_device", &Devices::default_device},
    {"gpu_found", &Devices::gpu_found},
    {"reason", reason_text<Devices>},
    {"reason_message", &Devices::reason},
    {"host", &Devices::host},
    {"devices", &Devices::cards},
  }};
  return object;
}

const Object<Devices::Host>& describe(Of<Devices::Host>) {
  static const Object<Devices::Host> object{"Host", "The host's memory, and the threads that a job would use", {
    {"available_mb", &Devices::Host::available_mb},
    {"total_mb", &Devices::Host::total_mb},
    {"threads", &Devices::Host::threads},
  }};
  return object;
}

const Object<Devices::Card>& describe(Of<Devices::Card>) {
  static const Object<Devices::Card> object{"Card",
      "A GPU. A launch uses the `selected` one, unless its `gpu` names another that is `visible`", {
    {"gpu_index", &Devices::Card::gpu_index},
    {"gpu_name", &Devices::Card::gpu_name},
    {"gpu_uuid", &Devices::Card::gpu_uuid},
    {"available_mb", &Devices::Card::available_mb},
    {"total_mb", &Devices::Card::total_mb},
    {"reason", reason_text<Devices::Card>},
    {"reason_message", &Devices::Card::reason},
    {"processes", &Devices::Card::processes},
    {"selected", &Devices::Card::selected},
    {"visible", &Devices::Card::visible},
  }};
  return object;
}
// clang-format on

}  // namespace wire
}  // namespace spikefit
