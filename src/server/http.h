#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "spikefit/error.h"

// HTTP as the routes see it. Only listener.cpp includes the HTTP library, which is slow to compile.
namespace spikefit::server {

using ByteSink = std::function<void(std::string_view bytes)>;

// One end of a connection.
struct Address {
  std::string host;  // In numbers: "127.0.0.1" or "::1".
  int port = 0;

  bool operator==(const Address&) const = default;
};

struct Call {
  Address client;
  Address server;
  std::string method;
  std::string id;  // What stood for {id} in the path.
  std::multimap<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // By lower-case name. Repeats are joined with commas.
  uint64_t declared_bytes = 0;                 // Content-Length, where given.
  // Gives the body to the sink piece by piece. Throws an HttpError if it is cut off or wrapped in an encoding.
  std::function<void(const ByteSink&)> read_body;
  // False once the client has gone or the server is stopping. Call it on the handler's own thread.
  std::function<bool()> is_wanted;

  // Empty where it is absent.
  std::string header(const std::string& name) const;
};

struct Reply {
  int status = 200;
  std::string media_type;
  std::string body;
  std::map<std::string, std::string> headers;
  // In place of `body`. It runs after the status has been sent, so a failure can only cut the connection.
  std::function<void(const ByteSink&)> stream;
  std::optional<int64_t> stream_bytes;
  std::string fault;  // For the log: the kind and code of an error, as "not_found/no_such_route".
};

// A fault of the HTTP exchange itself. It has its own status, where any other Error gets one from its kind.
struct HttpError : Error {
  HttpError(int status, Message message, std::map<std::string, std::string> headers = {})
      : Error(ErrorKind::io, std::move(message)), status(status), headers(std::move(headers)) {}

  int status;
  std::map<std::string, std::string> headers;
};

// The weight, from 0 to 1, that a header such as Accept-Language gives to `name`. "ja-JP" counts for "ja". Of equal
// weights, the one listed first is slightly greater.
double preference(std::string_view header, std::string_view name);

}  // namespace spikefit::server
