#pragma once

#include <span>
#include <string>

#include "model/engine.h"
#include "model/plan/plan.h"

namespace spikefit {

// "blocks.0.qkv".
std::string name_of(const SpikeLayer& layer);

// Firing rates and operation counts, from the spikes of each of the plan's layers over some windows of one length.
Activity activity_of(const Spec& spec, const Plan& plan, std::span<const int64_t> spike_counts, int64_t windows,
                     int64_t length);

}  // namespace spikefit
