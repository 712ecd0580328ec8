#include "server/connections.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <thread>

namespace spikefit::server {

void Connections::adopt(int socket, std::function<void()> serve) {
  // The socket closes under the lock, so that its number is never shut down after it has been reused.
  const auto forget = [this, socket] {
    waiting_since_.erase(socket);
    ::close(socket);
  };
  const std::lock_guard lock(mutex_);
  if (!make_room()) return forget();
  waiting_since_[socket] = Clock::now();
  try {
    std::thread([this, forget, serve = std::move(serve)] {
      serve();
      const std::lock_guard lock(mutex_);
      forget();
      --threads_;
      ended_.notify_all();
    }).detach();
    ++threads_;
  } catch (const std::system_error&) {
    forget();
  }
}

bool Connections::make_room() {
  if (waiting_since_.size() < limit_) return true;
  const auto longest = std::ranges::min_element(waiting_since_, {}, [](const auto& each) { return each.second; });
  if (longest->second == kBusy) return false;
  ::shutdown(longest->first, SHUT_RDWR);
  waiting_since_.erase(longest);
  return true;
}

void Connections::mark_busy(int socket) { mark(socket, kBusy); }

void Connections::mark_waiting(int socket) { mark(socket, Clock::now()); }

void Connections::mark(int socket, Clock::time_point since) {
  const std::lock_guard lock(mutex_);
  if (const auto found = waiting_since_.find(socket); found != waiting_since_.end()) found->second = since;
}

void Connections::drain() {
  std::unique_lock lock(mutex_);
  for (const auto& [socket, since] : waiting_since_) ::shutdown(socket, SHUT_RD);
  ended_.wait(lock, [&] { return threads_ == 0; });
}

}  // namespace spikefit::server
