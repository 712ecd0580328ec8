#pragma once

#include "model/plan/work.h"

namespace spikefit {

// The same, with each kind of work in the seconds that it would take on a reference device of the spec's sort. Only
// their proportions matter, because a forecast scales them by speeds that were measured.
BatchWork reference_seconds(const BatchWork& work, const Spec& spec);

}  // namespace spikefit
