#pragma once

#include "base/json.h"
#include "spikefit/capacity.h"

namespace spikefit {

// Every key is present; what is not known is null.
Json to_json(const Capacity& report);
// Reads what to_json wrote.
Capacity capacity_from_json(const Json& json);

// {default_device, gpu_found, reason, host: {available_mb, total_mb, threads},
//  devices: [{gpu_index, gpu_name, gpu_uuid, available_mb, total_mb, reason, processes, selected}]}
// `selected` marks the card that a launch on `cuda` would use. The outer `reason` says why there is none.
Json devices_json();

}  // namespace spikefit
