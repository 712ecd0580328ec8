#pragma once

#include <string>

namespace spikefit {

struct ServeOptions {
  std::string host = "127.0.0.1";
  int port = 8750;  // 0 picks a free one.
};

// Serves the API and the page until SIGINT or SIGTERM. Prints "listening on URL" on stdout, and logs to stderr.
// Call it before any other thread exists, as it blocks those signals. Fails as `io` where it cannot listen.
void serve(const ServeOptions& options);

}  // namespace spikefit
