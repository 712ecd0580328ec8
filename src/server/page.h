#pragma once

#include <optional>

#include "server/http.h"

namespace spikefit::server {

// The web page's file that this call gets, if it asks for one.
std::optional<Reply> page_reply(const Call& call);

}  // namespace spikefit::server
