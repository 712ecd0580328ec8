#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capacity/helper.h"
#include "capacity/probe/messages.h"

namespace spikefit {

// One of NVIDIA's libraries, behind a helper process that is replaced when it hangs or crashes. Not thread-safe.
class Library {
 public:
  struct Listing {
    bool installed = true;
    std::string error;  // Empty once the library has listed its cards.
    std::vector<std::string> uuids;
  };

  // `mode` is spikefit-probe's argument, and `name` starts a sentence.
  Library(const char* mode, const char* name) : mode_(mode), name_(name) {}

  // Starts the helper if one is due, without waiting for it, so that two can start side by side.
  void start();
  // Asked once. After a failure it is asked again, a little later.
  const Listing& listing();
  // Collects a helper that has listed its cards and ended.
  void reap();

  // For NVML. Asked each time.
  probe::Reading read(const std::string& uuid);

 private:
  std::string failure(Helper::Outcome outcome) const;
  void rest();

  const char* mode_;
  const char* name_;
  std::optional<Helper> helper_;
  Listing listing_;
  bool listed_ = false;
  Helper::Clock::time_point retry_at_;
};

}  // namespace spikefit
