#pragma once

#include "base/json.h"

namespace spikefit::server {

// The OpenAPI 3.1 document, made from the table of routes and the wire forms of their bodies.
Json openapi();

}  // namespace spikefit::server
