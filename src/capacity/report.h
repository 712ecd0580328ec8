#pragma once

#include "request/schema.h"
#include "spikefit/capacity.h"

namespace spikefit {

// Every key is present; what is not known is null.
Json to_json(const Capacity& report);
// Reads what to_json wrote.
Capacity capacity_from_json(const Json& json);

// The memory of this host and of each of its cards, in MiB.
struct Devices {
  struct Host {
    std::optional<double> available_mb;
    std::optional<double> total_mb;
    int64_t threads = 0;
  };
  struct Card {
    std::optional<int64_t> gpu_index;
    std::optional<std::string> gpu_name;
    std::string gpu_uuid;
    std::optional<double> available_mb;
    std::optional<double> total_mb;
    std::optional<Message> reason;  // Why its memory cannot be read.
    std::vector<Capacity::Process> processes;
    bool selected = false;  // A launch on `cuda` would use this card.
  };

  Device default_device = Device::cpu;
  bool gpu_found = false;
  std::optional<Message> reason;  // Why no card is selected.
  Host host;
  std::vector<Card> cards;
};

// Reads the Devices afresh.
Json devices_json();

namespace wire {

const Object<Capacity>& describe(Of<Capacity>);
const Object<Devices>& describe(Of<Devices>);
const Object<Capacity::Part>& describe(Of<Capacity::Part>);
const Object<Capacity::Remedy>& describe(Of<Capacity::Remedy>);
const Object<Capacity::Process>& describe(Of<Capacity::Process>);
const Object<Devices::Host>& describe(Of<Devices::Host>);
const Object<Devices::Card>& describe(Of<Devices::Card>);

}  // namespace wire
}  // namespace spikefit
