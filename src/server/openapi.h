#pragma once

#include "base/json.h"

namespace spikefit::server {

// The OpenAPI 3.1 document, made from the table of routes and the table of request fields.
Json openapi();

}  // namespace spikefit::server
