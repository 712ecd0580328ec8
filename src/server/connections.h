#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "server/http.h"

namespace spikefit::server {

// A thread for each open connection, so that none waits for another. When there are too many, those that have been
// silent longest are closed: slow clients can then hold threads, but cannot keep anyone out.
class Connections {
 public:
  // While one of these lives, the server is working for that client, and its connection is not closed to make room.
  class Busy {
   public:
    Busy(Connections& connections, const Address& client);
    Busy(const Busy&) = delete;
    ~Busy();

   private:
    Connections& connections_;
    std::list<Address>::iterator entry_;
  };

  // Raises the process's limit on open files, where it can, to what the most connections need.
  Connections();

  // The port that the server listens on. Set it before the first connection.
  void set_port(int port) { port_ = port; }
  // Runs `serve` for a connection that has just been accepted, on a new thread. False if no thread can be had.
  bool start(std::function<void()> serve);
  // Ends all reading, lets the answers in progress be written, and returns when every thread has ended.
  void drain();

 private:
  void close_stalled();

  size_t limit_;
  int port_ = 0;
  std::mutex mutex_;
  std::condition_variable thread_ended_;
  std::list<Address> busy_;
  size_t threads_ = 0;
};

}  // namespace spikefit::server
