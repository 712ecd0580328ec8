#include "capacity/device_lock.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/hash.h"
#include "base/process.h"

namespace spikefit {
namespace {

// The lock has several names, called slots. A holder keeps the first slot that no stuck holder has.
constexpr int kSlots = 8;
// With this much of a device's name, a ticket's name still fits a socket address.
constexpr size_t kMaxDeviceBytes = 50;
constexpr std::string_view kLine = "/waiting/";

struct AbstractAddress {
  explicit AbstractAddress(const std::string& name)
      : length(offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, sizeof address.sun_path - 1)) {}
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};  // The path starts with a NUL, which makes it abstract.
  socklen_t length;
};

// Gives an empty descriptor if the name is taken.
Descriptor try_bind(const std::string& name) {
  const AbstractAddress address(name);
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (socket && ::bind(socket.get(), address.get(), address.length) == 0) {
    adopt_device_lock(socket);
    return socket;
  }
  if (errno != EADDRINUSE) fail_on_file("lock", name);
  return Descriptor();
}

// The kernel tells whoever connects to a socket which process last called listen() on it.
std::optional<ucred> owner_of(const std::string& name) {
  const AbstractAddress address(name);
  const Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  ucred owner{};
  socklen_t size = sizeof owner;
  if (::connect(socket.get(), address.get(), address.length) != 0 ||
      ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &owner, &size) != 0 || owner.pid == 0) {
    return {};
  }
  return owner;
}

}  // namespace

std::string new_ticket() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("{:019}-{}", now.count(), random_hex(3));
}

void adopt_device_lock(const Descriptor& lock) { ::listen(lock.get(), SOMAXCONN); }

LockWaiter::LockWaiter(const std::string& device, const std::string& ticket, Patience patience)
    : device_(device),
      lock_name_("spikefit/admission/" + device.substr(0, kMaxDeviceBytes)),
      ticket_name_(lock_name_ + std::string(kLine) + ticket),
      patience_(patience),
      ticket_(try_bind(ticket_name_)) {}

Descriptor LockWaiter::try_lock() {
  const Sockets sockets = list_sockets();
  if (yields_to_holder(sockets) || yields_to_waiter(sockets)) return Descriptor();
  return take_slot();
}

const Message& LockWaiter::obstacle() {
  if (!obstacle_.text.empty()) return obstacle_;
  if (const std::optional<ucred> owner = awaited_.first.empty() ? std::nullopt : owner_of(awaited_.first)) {
    return obstacle_ =
               message("waiting_for_process", "Waiting for process {pid} of {user} to take its memory on {device}.",
                       owner->pid, account_name(owner->uid), device_);
  }
  return obstacle_ =
             message("waiting_for_launch", "Waiting for another launch to take its memory on {device}.", device_);
}

// A line of the table ends with "<inode> @<name>". A connection that waits to be accepted has the inode 0.
LockWaiter::Sockets LockWaiter::list_sockets() const {
  const std::string marker = " @" + lock_name_;
  Sockets sockets;
  std::ifstream table("/proc/self/net/unix");
  for (std::string line; std::getline(table, line);) {
    const size_t at = line.find(marker);
    if (at == std::string::npos || at == 0) continue;
    const size_t inode_at = line.rfind(' ', at - 1) + 1;
    const std::string inode = line.substr(inode_at, at - inode_at);
    if (inode != "0") sockets[line.substr(at + 2)] = inode;
  }
  return sockets;
}

std::string LockWaiter::slot_name(int slot) const {
  return slot == 0 ? lock_name_ : fmt::format("{}/passing/{}", lock_name_, slot);
}

bool LockWaiter::is_stuck(const std::string& inode) {
  const Clock::time_point now = Clock::now();
  return now - held_since_.try_emplace(inode, now).first->second > patience_.with_holder;
}

void LockWaiter::wait_for(const Sockets::value_type& socket) {
  if (socket.second == awaited_.second) return;
  awaited_ = socket;
  obstacle_ = {};
}

bool LockWaiter::yields_to_holder(const Sockets& sockets) {
  bool yields = false;
  for (int slot = 0; slot < kSlots; ++slot) {
    const auto holder = sockets.find(slot_name(slot));
    if (holder == sockets.end() || is_stuck(holder->second)) continue;
    if (!std::exchange(yields, true)) wait_for(*holder);
  }
  if (yields) head_.clear();
  return yields;
}

bool LockWaiter::yields_to_waiter(const Sockets& sockets) {
  const auto own = sockets.lower_bound(ticket_name_);
  for (auto earlier = sockets.lower_bound(lock_name_ + std::string(kLine)); earlier != own; ++earlier) {
    if (passed_tickets_.contains(earlier->first)) continue;
    if (std::exchange(head_, earlier->first) != earlier->first) head_since_ = Clock::now();
    if (Clock::now() - head_since_ <= patience_.with_waiter) {
      wait_for(*earlier);
      return true;
    }
    passed_tickets_.insert(earlier->first);
  }
  return false;
}

// Binding every slot at once shows that only stuck holders have any. One slot is then enough to keep others out.
Descriptor LockWaiter::take_slot() {
  std::vector<Descriptor> bound;
  for (int slot = 0; slot < kSlots; ++slot) {
    if (Descriptor socket = try_bind(slot_name(slot))) {
      bound.push_back(std::move(socket));
      continue;
    }
    // The table is read again, because a stuck holder may just have woken up and been replaced.
    const Sockets sockets = list_sockets();
    const auto holder = sockets.find(slot_name(slot));
    if (holder == sockets.end() || !is_stuck(holder->second)) return Descriptor();
  }
  return bound.empty() ? Descriptor() : std::move(bound.front());
}

}  // namespace spikefit
