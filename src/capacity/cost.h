#pragma once

#include "model/plan/work.h"

namespace spikefit {

// The seconds that each kind of work would take on a reference device of the spec's sort. Only their proportions
// matter, because a forecast scales them by speeds that were measured.
Work reference_seconds(const Work& work, const Spec& spec);

}  // namespace spikefit
