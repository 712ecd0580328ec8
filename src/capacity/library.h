#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capacity/helper.h"
#include "capacity/probe/messages.h"
#include "spikefit/error.h"

namespace spikefit {

// One of NVIDIA's libraries, behind a helper process that is replaced when it hangs or crashes. Not thread-safe.
class Library {
 public:
  struct Listing {
    bool installed = true;
    std::optional<Message> error;  // Not set once the library has listed its cards.
    std::vector<std::string> uuids;
  };
  struct Answer {
    probe::Reading reading;
    std::optional<Message> error;
  };
  enum class Kind { cuda, nvml };

  // No call waits much longer than `patience`.
  Library(Kind kind, std::chrono::seconds patience) : kind_(kind), patience_(patience) {}

  // Starts the helper if one is needed, without waiting for it, so that two can start side by side.
  void start();
  // The library is asked for its cards once. After a failure it is asked again, a little later.
  const Listing& listing();
  // Collects a helper that has listed its cards and ended.
  void reap();
  // Asks NVML about one card, afresh.
  Answer read(const std::string& uuid);
  // The same for several cards that the caller can do without. One that hangs or crashes NVML delays no later call on
  // another card, and is not asked about in this way again for a while.
  std::vector<Answer> try_read(const std::vector<std::string>& uuids, bool with_holders,
                               Helper::Clock::time_point deadline);

  // Whether the latest error is that the library did not answer in time.
  bool timed_out() const { return timed_out_; }

 private:
  void record_failure(Helper::Outcome outcome);
  void back_off();

  Kind kind_;
  std::chrono::seconds patience_;
  std::optional<Helper> helper_;
  Listing listing_;
  bool listed_ = false;
  bool timed_out_ = false;
  Helper::Clock::time_point retry_at_;
  std::map<std::string, Helper::Clock::time_point> avoided_until_;  // By UUID.
};

}  // namespace spikefit
