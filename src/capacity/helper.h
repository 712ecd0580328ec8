#pragma once

#include <chrono>
#include <optional>

#include "base/process.h"

namespace spikefit {

// A running spikefit-probe, which ends with this object.
class Helper {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Outcome { answered, silent, ended };

  // Fails as `unavailable` if the program cannot be started.
  explicit Helper(const char* mode);

  Clock::time_point started() const { return started_; }
  bool has_ended() const;
  // If the helper has ended, the next receive() says so.
  void send(const void* message, size_t bytes) const;
  Outcome receive(void* message, size_t bytes, Clock::time_point deadline) const;

 private:
  Descriptor socket_;
  std::optional<ChildProcess> process_;
  Clock::time_point started_ = Clock::now();
};

}  // namespace spikefit
