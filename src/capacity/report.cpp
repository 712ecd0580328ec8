#include "capacity/report.h"

#include <nlohmann/json.hpp>

#include "base/cgroup.h"
#include "capacity/devices.h"
#include "request/fields.h"

namespace spikefit {
namespace {

// Calls `each` with the key and the member of every field. Writing and reading both follow these lists.
template <typename Object, typename Each>
void for_members(Object& object, Each each) {
  using Plain = std::remove_const_t<Object>;
#define MEMBER(name) each(#name, object.name)
  if constexpr (std::is_same_v<Plain, Capacity::Part>) {
    MEMBER(name), MEMBER(mb);
  } else if constexpr (std::is_same_v<Plain, Capacity::Remedy>) {
    MEMBER(field), MEMBER(value), MEMBER(required_mb);
  } else if constexpr (std::is_same_v<Plain, Capacity::Process>) {
    MEMBER(pid), MEMBER(name), MEMBER(used_mb);
  } else {
    MEMBER(checked), MEMBER(fits), MEMBER(reason);
    MEMBER(device), MEMBER(gpu_index), MEMBER(gpu_name), MEMBER(gpu_uuid);
    MEMBER(available_mb), MEMBER(total_mb), MEMBER(required_mb), MEMBER(planned_mb), MEMBER(reserve_mb);
    MEMBER(optimizer_mb), MEMBER(activation_mb), MEMBER(parameters), MEMBER(vocab_size), MEMBER(effective_seq_len);
    MEMBER(breakdown), MEMBER(remedies), MEMBER(processes), MEMBER(hypothetical), MEMBER(ranks);
    MEMBER(disk_mb);
  }
#undef MEMBER
}

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <typename T>
concept Optional = requires(T value) { value.has_value(); };
template <typename T>
concept List = requires(T value) { value.emplace_back(); };

template <typename T>
Json written(const T& value) {
  if constexpr (Scalar<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, Device>) {
    return to_string(value);
  } else if constexpr (Optional<T>) {
    return value ? Json(*value) : Json();
  } else if constexpr (List<T>) {
    Json list = Json::array();
    for (const auto& each : value) list.push_back(written(each));
    return list;
  } else {
    Json object = Json::object();
    for_members(value, [&](const char* key, const auto& member) { object[key] = written(member); });
    return object;
  }
}

template <typename T>
void read(const Json& json, T& into) {
  if constexpr (Scalar<T>) {
    json.get_to(into);
  } else if constexpr (std::is_same_v<T, Device>) {
    into = json == to_string(Device::cuda) ? Device::cuda : Device::cpu;
  } else if constexpr (Optional<T>) {
    if (!json.is_null()) json.get_to(into.emplace());
  } else if constexpr (List<T>) {
    for (const Json& each : json) read(each, into.emplace_back());
  } else {
    // A report that an older version stored lacks the newer keys.
    for_members(into, [&](const char* key, auto& member) {
      if (json.contains(key)) read(json[key], member);
    });
  }
}

Json amounts_json(const Memory& memory) {
  if (!memory.amounts) return {{"available_mb", nullptr}, {"total_mb", nullptr}};
  return {{"available_mb", memory.amounts->available_mb}, {"total_mb", memory.amounts->total_mb}};
}

Json reason_json(const Memory& memory) { return memory.reason.empty() ? Json() : Json(memory.reason); }

}  // namespace

Json to_json(const Capacity& report) { return written(report); }

Capacity capacity_from_json(const Json& json) {
  Capacity report;
  read(json, report);
  return report;
}

Json devices_json() {
  const Memory selected = read_memory(Device::cuda);
  std::vector<Memory> cards = read_cards();
  // A MIG slice is not in NVML's list, and without NVML there is no list.
  if (selected.gpu_uuid && std::ranges::count(cards, selected.gpu_uuid, &Memory::gpu_uuid) == 0) {
    cards.push_back(selected);
  }
  Json devices = Json::array();
  for (const Memory& card : cards) {
    Json& row = devices.emplace_back(Json{{"gpu_index", written(card.gpu_index)},
                                          {"gpu_name", written(card.gpu_name)},
                                          {"gpu_uuid", written(card.gpu_uuid)}});
    row.update(amounts_json(card));
    row["reason"] = reason_json(card);
    row["processes"] = written(card.processes);
    row["selected"] = card.gpu_uuid == selected.gpu_uuid;
  }
  Json host = amounts_json(read_memory(Device::cpu));
  host["threads"] = usable_threads();
  return {{"default_device", written(default_device())},
          {"gpu_found", has_gpu_driver()},
          {"reason", selected.gpu_uuid ? Json() : reason_json(selected)},
          {"host", std::move(host)},
          {"devices", std::move(devices)}};
}

}  // namespace spikefit
