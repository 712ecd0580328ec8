#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

namespace spikefit::server {

// A thread for each open connection, so that none waits for another. When there are too many, the one that has kept us
// waiting longest makes room: slow clients can then hold threads, but cannot keep anyone out.
class Connections {
 public:
  explicit Connections(size_t limit) : limit_(limit) {}

  // Runs `serve` on a new thread, and then closes the socket.
  void adopt(int socket, std::function<void()> serve);
  // The server is at work for this connection, which keeps its place.
  void mark_busy(int socket);
  // The server waits for the client from now on.
  void mark_waiting(int socket);
  // Ends all reading, lets the answers in progress be written, and returns when every thread has ended.
  void drain();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kBusy = Clock::time_point::max();

  void mark(int socket, Clock::time_point since);
  bool make_room();

  size_t limit_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::map<int, Clock::time_point> waiting_since_;
  size_t threads_ = 0;
};

}  // namespace spikefit::server
