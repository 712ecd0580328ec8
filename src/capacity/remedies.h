#pragma once

#include <vector>

#include "capacity/policy.h"

namespace spikefit {

// For each size field of a training request, the largest smaller value that would fit if that field alone changed.
std::vector<Capacity::Remedy> find_remedies(const CapacityQuery& query, const Memory::Amounts& amounts);

}  // namespace spikefit
