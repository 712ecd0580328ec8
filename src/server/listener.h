#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "server/http.h"

namespace spikefit::server {

// What answers calls. Its functions run on many threads at once, and do not throw.
struct Handlers {
  struct Endpoint {
    std::string_view method;  // GET, which also answers HEAD; POST; or DELETE.
    std::string path;         // One segment may be {id}.
    std::function<Reply(const Call&)> answer;
  };

  std::vector<Endpoint> endpoints;
  // Answers a well-formed call that no endpoint takes.
  std::function<Reply(const Call&, const Error&)> unrouted;
  // Answers a message that cannot be read as a call.
  std::function<Reply(const Call&, const Error&)> unreadable;
};

// Serves HTTP/1.1 on its own threads, from construction to destruction.
class Listener {
 public:
  // Fails as `io` where it cannot listen.
  Listener(const std::string& host, int port, Handlers handlers);
  ~Listener();

  int port() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace spikefit::server
