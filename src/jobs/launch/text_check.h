#pragma once

#include <optional>

#include "spikefit/error.h"
#include "spikefit/request.h"

namespace spikefit::jobs {

// Why a launch would refuse the datasets that the request names: one is missing, damaged or too short. It creates,
// changes and downloads nothing, so it cannot tell the length of a text under a tokenizer that is not fetched yet.
std::optional<Message> text_objection(const Request& request);

}  // namespace spikefit::jobs
