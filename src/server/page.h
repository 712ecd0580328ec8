#pragma once

#include "page/files.h"
#include "server/http.h"

namespace spikefit::server {

// One of the web page's files, compressed if the call takes that.
Reply page_reply(const PageFile& file, const Call& call);

}  // namespace spikefit::server
