#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "server/http.h"

namespace spikefit::server {

// The log on stderr, and the figures behind /metrics. Safe on any thread, and never waits for stderr's reader.
class Telemetry {
 public:
  Telemetry();
  ~Telemetry();

  void note(std::string_view sentence);
  // `route` is the pattern and not the path, so that a client can neither make new series nor put text in the log.
  void record(const Call& call, std::string_view route, const Reply& reply, std::chrono::duration<double> took);
  // In Prometheus's text format, with the jobs and devices as they are now.
  std::string exposition() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spikefit::server
