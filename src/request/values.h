#pragma once

#include "base/json.h"
#include "request/fields.h"

namespace spikefit {

// Stores `value` in the field, if it is a spelling of a valid value.
bool set_field(Request& request, const Field& field, const Json& value);

// Null where the field is not set.
Json get_field(const Request& request, const Field& field);

}  // namespace spikefit
