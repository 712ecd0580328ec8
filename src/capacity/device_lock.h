#pragma once

// The lock that lets one launch at a time count a device's free memory and take its share.
//
// The lock is a bound abstract socket. Such a socket has a name but no file, so it needs no folder that all accounts
// can write, and the kernel frees the name when its last holder dies. The descriptor can be handed to a child.
//
// Order and exclusion are kept apart. A launch that waits binds a ticket, whose name is its time of arrival, and lets
// earlier tickets go first. Exclusion never depends on the tickets, so passing a launch that has been stopped while it
// waited is safe.

#include <chrono>
#include <map>
#include <set>
#include <string>

#include "base/files.h"
#include "spikefit/error.h"

namespace spikefit {

// A name that sorts after those of all earlier tickets.
std::string new_ticket();

// One launch's place in the line for a device's lock. The place is given up when this object ends.
class LockWaiter {
 public:
  using Clock = std::chrono::steady_clock;

  struct Patience {
    // A holder that keeps the lock for this long is passed. Those who pass it still go one at a time.
    Clock::duration with_holder = std::chrono::minutes(2);
    // The launch at the head of the line is passed once it has left the lock free for this long.
    Clock::duration with_waiter = std::chrono::seconds(1);
  };

  // `device` is "cpu" or a card's UUID. A launch that needs several devices uses one ticket for all of them.
  LockWaiter(const std::string& device, const std::string& ticket, Patience patience);

  // The lock, or an empty descriptor if it is not this launch's turn yet. It never blocks.
  Descriptor try_lock();
  // Names the process that the last try_lock() had to wait for.
  const Message& obstacle();

 private:
  // Each bound name of this device, with the inode that tells one holder of the name from the next.
  using Sockets = std::map<std::string, std::string>;

  Sockets list_sockets() const;
  std::string slot_name(int slot) const;
  bool is_stuck(const std::string& inode);
  bool yields_to_holder(const Sockets& sockets);
  bool yields_to_waiter(const Sockets& sockets);
  Descriptor take_slot();
  void wait_for(const Sockets::value_type& socket);

  std::string device_;
  std::string lock_name_;
  std::string ticket_name_;
  Patience patience_;
  Descriptor ticket_;

  std::map<std::string, Clock::time_point> held_since_;  // By inode.
  std::set<std::string> passed_tickets_;
  std::string head_;  // The earlier ticket whose turn it is.
  Clock::time_point head_since_;
  std::pair<std::string, std::string> awaited_;
  Message obstacle_;  // Describes `awaited_`, once it has been asked for.
};

// A process that has inherited the lock calls this, so that waiters name it rather than its parent.
void adopt_device_lock(const Descriptor& lock);

}  // namespace spikefit
