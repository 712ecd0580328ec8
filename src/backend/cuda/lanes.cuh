#pragma once

#include "backend/scalar_maths.h"

namespace spikefit::cuda {

// On the card, a lane of the shared neuron and optimizer maths is one thread's float.
using namespace scalar;

}  // namespace spikefit::cuda
