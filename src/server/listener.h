#pragma once

#include <memory>
#include <string>

#include "server/http.h"

namespace spikefit::server {

// What answers calls. Its functions run on many threads at once, and do not throw.
class Responder {
 public:
  virtual ~Responder() = default;
  virtual Reply answer(const Call& call) = 0;
  // For a message that could not be read as far as a route.
  virtual Reply reject(const Call& call, int status, const std::string& message) = 0;
};

// Serves HTTP/1.1 on its own threads, from construction to destruction.
class Listener {
 public:
  // Fails as `io` where it cannot listen.
  Listener(const std::string& host, int port, Responder& responder);
  ~Listener();

  int port() const;

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace spikefit::server
