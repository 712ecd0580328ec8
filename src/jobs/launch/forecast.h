#pragma once

#include <optional>

#include "capacity/policy.h"

namespace spikefit::jobs {

// The wall time of a training run on this device, from its plan's work and the speeds that the home has measured on
// that kind of device. It is not set with nothing to judge by. It only reads, and is safe on any thread.
std::optional<double> forecast_seconds(const CapacityQuery& query, const Memory& memory);

}  // namespace spikefit::jobs
