#pragma once

#include <vector>

#include "capacity/policy.h"

namespace spikefit {

// For each size field of a training request, the largest smaller value that would fit if that field alone changed.
// `own_mb` is what the query itself requires, which is more than is available.
std::vector<Capacity::Remedy> find_remedies(const CapacityQuery& query, const Memory::Amounts& amounts, double own_mb);

}  // namespace spikefit
