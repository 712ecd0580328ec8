#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "spikefit/error.h"

// HTTP as the routes see it. Only listener.cpp knows the library behind it, which is slow to compile.
namespace spikefit::server {

using ByteSink = std::function<void(std::string_view bytes)>;

struct Call {
  int socket = -1;
  std::string peer;
  std::string method;
  std::vector<std::string> segments;  // Of the path, each decoded.
  std::multimap<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // By lower-case name. Repeats are joined with commas.
  uint64_t declared_bytes = 0;                 // Content-Length, where given.
  // Gives the body to the sink piece by piece. Throws an HttpError if it is cut off or wrapped in an encoding.
  std::function<void(const ByteSink&)> read_body;
  // False once the client has gone or the server is stopping.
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
};

// A fault of the HTTP exchange itself, for which no ErrorKind stands.
struct HttpError : Error {
  HttpError(int status, const std::string& message, std::map<std::string, std::string> headers = {})
      : Error(status == 404 ? ErrorKind::not_found : ErrorKind::io, message),
        status(status),
        headers(std::move(headers)) {}

  int status;
  std::map<std::string, std::string> headers;
};

// The weight, from 0 to 1, that a header such as Accept-Language gives to `name`. "ja-JP" counts for "ja". Of equal
// weights, the one listed first is slightly greater.
double preference(std::string_view header, std::string_view name);

}  // namespace spikefit::server
