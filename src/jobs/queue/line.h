#pragma once

// The line for a device, which gives first come, first served across homes and accounts.
//
// A place in it is an empty file in /dev/shm, whose name holds the device and the time of arrival. Its holder touches
// it each second, and it lapses after five seconds without that. So a process that was stopped or killed does not hold
// the others up, and yet a queue whose process is soon replaced is not passed.
//
// The line gives order only. The device's lock (capacity/device_lock.h) keeps two launches from counting the same
// memory, so a host without a shared /dev/shm loses the order between homes and nothing else.

#include <sys/types.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "jobs/queue/ticker.h"
#include "spikefit/error.h"

namespace spikefit::jobs {

inline constexpr int64_t kTicketsPerSecond = 1'000'000'000;

// The time, in nanoseconds since 1970.
int64_t ticket_now();

struct Place {
  std::string device;  // "cpu", or a card's UUID.
  int64_t ticket = 0;
  std::string holder;  // Hexadecimal digits that stand for one home's queue, or for one waiting launch.

  bool operator==(const Place&) const = default;
};

struct TakenPlace : Place {
  uid_t account = 0;
};

// The places that have not lapsed, in all lines, earliest first.
std::vector<TakenPlace> read_places();
// Names the earliest place of another holder that comes before `own` in its line, if there is one.
std::optional<Message> waiter_ahead(const std::vector<TakenPlace>& places, const Place& own);

// Takes the place, or renews it, for five seconds.
void take_place(const Place& place);
void leave_place(const Place& place);

// Keeps some places from lapsing, and leaves them when it ends.
class HeldPlaces {
 public:
  HeldPlaces();
  ~HeldPlaces();

  // It takes the new places before it leaves the old ones, so that nobody slips in between.
  void hold(std::vector<Place> places);
  // Stops renewing them, without leaving them.
  void let_lapse();

 private:
  std::mutex mutex_;
  std::vector<Place> places_;
  Ticker renewal_;
};

}  // namespace spikefit::jobs
