#include "server/listener.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
// How often an idle connection's thread wakes. The default, 10 ms, is costly with thousands of connections.
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 500000
#include <fmt/ranges.h>
#include <httplib.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <regex>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/spelling.h"
#include "server/connections.h"

namespace spikefit::server {
namespace {

using namespace std::chrono_literals;
using httplib::Request;
using httplib::Response;
using Answer = std::function<Reply(const Call&)>;
using Handled = httplib::Server::HandlerResponse;

constexpr auto kSilence = 60s;
// After a body is refused, its rest is read for this long. Closing a socket with unread bytes resets it, and a client
// that is still sending could lose the answer.
constexpr auto kDiscardTime = 2s;
// No route's path is nearly this long. std::regex, which the library routes with, recurses for each character.
constexpr size_t kMaxPathBytes = 512;
// The methods that the library can route, but for HEAD, which it routes as GET.
constexpr std::array<std::string_view, 6> kMethods = {"GET", "POST", "DELETE", "PUT", "PATCH", "OPTIONS"};

// Replaces the library's pool of threads, in which a connection can wait behind others that block.
class ThreadPerConnection : public httplib::TaskQueue {
 public:
  explicit ThreadPerConnection(Connections& connections) : connections_(connections) {}

  bool enqueue(std::function<void()> serve) override { return connections_.start(std::move(serve)); }
  void shutdown() override {}  // The listener waits for the threads, as they may outlive one run of the accept loop.

 private:
  Connections& connections_;
};

Call call_from(const Request& request) {
  Call call{.client = {request.remote_addr, request.remote_port},
            .server = {request.local_addr, request.local_port},
            .method = request.method};
  if (request.path_params.contains("id")) call.id = request.path_params.at("id");
  call.query.insert(request.params.begin(), request.params.end());
  for (const auto& [name, value] : request.headers) {
    const auto [entry, is_first] = call.headers.emplace(lower_case(name), value);
    if (!is_first) entry->second += "," + value;
  }
  call.declared_bytes = request.get_header_value_u64("Content-Length");
  return call;
}

// The library takes ":name" for a segment of a path, and reads a pattern that has none as a regular expression.
// Either way, the path may end with a slash.
std::string pattern_for(std::string path) {
  if (const size_t id = path.find("{id}"); id != std::string::npos) return path.replace(id, 4, ":id");
  return std::regex_replace(path, std::regex(R"([^\w/-])"), R"(\$&)") + "/?";
}

Error no_such_route() {
  return {ErrorKind::not_found, message("no_such_route", "There is no such route. /openapi.json lists them.")};
}

HttpError wrong_method(const std::string& allowed) {
  return {405, message("wrong_method", "This route takes {methods} only.", allowed), {{"Allow", allowed}}};
}

// Throws where the sink does, or where the body is not whole.
void read_body(const Request& request, const httplib::ContentReader& reader, const ByteSink& sink) {
  const bool is_encoded = request.has_header("Content-Encoding") ||
                          lower_case(request.get_header_value("Transfer-Encoding", "chunked")) != "chunked";
  if (is_encoded || request.is_multipart_form_data()) {
    throw HttpError(415,
                    message("body_encoded", "Send the body as it is, with no multipart form and no Content-Encoding."));
  }
  std::exception_ptr refusal;
  std::chrono::steady_clock::time_point discard_until;
  const bool is_whole = reader([&](const char* data, size_t bytes) {
    if (refusal) return std::chrono::steady_clock::now() < discard_until;
    try {
      sink({data, bytes});
    } catch (const std::exception&) {
      refusal = std::current_exception();
      discard_until = std::chrono::steady_clock::now() + kDiscardTime;
    }
    return true;
  });
  if (refusal) std::rethrow_exception(refusal);
  if (!is_whole) throw HttpError(400, message("body_cut_off", "The body was cut off, or its framing is broken."));
}

void send(Reply reply, Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (!reply.stream) return response.set_content(std::move(reply.body), reply.media_type);

  const auto write_all = [stream = std::move(reply.stream)](httplib::DataSink& sink) {
    try {
      stream([&](std::string_view bytes) {
        if (!bytes.empty() && !sink.write(bytes.data(), bytes.size())) throw std::runtime_error("The client has gone.");
      });
    } catch (const std::exception&) {
      return false;
    }
    if (sink.done) sink.done();
    return true;
  };
  if (reply.stream_bytes) {
    response.set_content_provider(*reply.stream_bytes, reply.media_type, [write_all](size_t from, size_t, auto& sink) {
      return from == 0 && write_all(sink);
    });
  } else {
    response.set_chunked_content_provider(reply.media_type,
                                          [write_all](size_t, auto& sink) { return write_all(sink); });
  }
}

}  // namespace

class Listener::State {
 public:
  State(const std::string& host, int asked_port, Handlers handlers) : handlers_(std::move(handlers)) {
    configure();
    add_routes();
    errno = 0;
    port_ = asked_port == 0 ? server_.bind_to_any_port(host) : server_.bind_to_port(host, asked_port) ? asked_port : -1;
    if (port_ < 0 && (errno == EADDRINUSE || errno == EACCES)) {
      fail(ErrorKind::io, "cannot_listen", "Cannot listen on {host} port {port}: {cause}.", host, asked_port,
           std::generic_category().message(errno));
    }
    if (port_ < 0) {
      fail(ErrorKind::io, "not_this_host", "Cannot listen on {host} port {port}: that is no address of this host.",
           host, asked_port);
    }
    connections_.set_port(port_);
    acceptor_ = std::thread([this, host] { listen(host); });
    server_.wait_until_ready();
  }

  ~State() {
    is_stopping_ = true;
    server_.stop();
    acceptor_.join();
    connections_.drain();
  }

  int port() const { return port_; }

 private:
  // The library gives up listening when accept() fails, as it does while the host is short of memory or files.
  void listen(const std::string& host) {
    server_.listen_after_bind();
    while (!is_stopping_) {
      std::this_thread::sleep_for(100ms);
      server_.stop();  // Clears the failure.
      if (!is_stopping_) server_.listen(host, port_);
    }
  }

  void configure() {
    server_.new_task_queue = [this] { return new ThreadPerConnection(connections_); };
    server_.set_read_timeout(kSilence).set_write_timeout(kSilence).set_keep_alive_timeout(kSilence);
    server_.set_keep_alive_max_count(SIZE_MAX).set_tcp_nodelay(true);
    server_.set_payload_max_length(SIZE_MAX);  // Each route has its own limit.
    // The default, SO_REUSEPORT, would let a second server share the port unnoticed.
    server_.set_socket_options([](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });

    server_.set_pre_routing_handler([this](const Request& request, Response& response) {
      // The library lends its own, mutable request as const.
      return before_routing(const_cast<Request&>(request), response);
    });
    server_.set_error_handler(httplib::Server::HandlerWithResponse([this](const Request& request, Response& response) {
      if (!response.body.empty()) return Handled::Unhandled;  // It is one of our own answers.
      send(handlers_.unreadable(call_from(request), fault_of(request, response.status)), response);
      return Handled::Handled;
    }));
    server_.set_post_routing_handler([](const Request&, Response& response) {
      response.headers.erase("Keep-Alive");
      response.headers.erase("Accept-Ranges");
    });
  }

  Handled before_routing(Request& request, Response& response) {
    request.ranges.clear();  // Every answer is sent whole.
    // After a POST or DELETE that gives no length, the library would discard the connection's next call as its body.
    const bool is_chunked = request.has_header("Transfer-Encoding");
    if (!is_chunked && !request.has_header("Content-Length")) request.set_header("Content-Length", "0");

    // The library decodes a path before it routes, so an escaped slash in an id could select another route.
    const std::string path = lower_case(request.target.substr(0, request.target.find('?')));
    if (path.size() > kMaxPathBytes || path.find("%2f") != std::string::npos) {
      send(handlers_.unrouted(call_from(request), no_such_route()), response);
      return Handled::Handled;
    }
    // Only these methods have handlers that read the body themselves. The library would hold any other's in memory.
    const bool has_reader = std::set<std::string_view>{"POST", "DELETE", "PUT", "PATCH"}.contains(request.method);
    if (has_reader || (!is_chunked && request.get_header_value("Content-Length") == "0")) return Handled::Unhandled;
    const HttpError error(400, message("body_not_taken", "A call with this method takes no body."));
    send(handlers_.unreadable(call_from(request), error), response);
    return Handled::Handled;
  }

  static HttpError fault_of(const Request& request, int status) {
    // The library calls a method that it cannot route malformed.
    const bool is_routable = request.method == "HEAD" || std::ranges::count(kMethods, request.method) > 0;
    if (!is_routable && request.version.starts_with("HTTP/1.")) {
      return {405, message("unknown_method", "No route takes this method."), {{"Allow", "GET, POST, DELETE"}}};
    }
    return {status,
            message("http_unreadable", "The HTTP message cannot be read: {cause}.", httplib::status_message(status))};
  }

  // The library tries routes in the order in which they were added.
  void add_routes() {
    std::map<std::string, std::vector<std::string_view>> methods_by_pattern;
    for (const Handlers::Endpoint& endpoint : handlers_.endpoints) {
      const std::string pattern = pattern_for(endpoint.path);
      add_route(endpoint.method, pattern, endpoint.answer);
      methods_by_pattern[pattern].push_back(endpoint.method);
    }
    for (const std::string_view method : kMethods) {
      for (const auto& [pattern, methods] : methods_by_pattern) {
        if (std::ranges::count(methods, method) > 0) continue;
        add_route(method, pattern, [this, allowed = fmt::to_string(fmt::join(methods, ", "))](const Call& call) {
          return handlers_.unrouted(call, wrong_method(allowed));
        });
      }
      add_route(method, R"([\s\S]*)", [this](const Call& call) { return handlers_.unrouted(call, no_such_route()); });
    }
  }

  void add_route(std::string_view method, const std::string& pattern, const Answer& answer) {
    const auto without_body = [this, answer](const Request& request, Response& response) {
      respond(answer, request, response, nullptr);
    };
    const auto with_body = [this, answer](const Request& request, Response& response,
                                          const httplib::ContentReader& reader) {
      respond(answer, request, response, &reader);
    };
    if (method == "GET") server_.Get(pattern, without_body);
    if (method == "OPTIONS") server_.Options(pattern, without_body);
    if (method == "POST") server_.Post(pattern, with_body);
    if (method == "DELETE") server_.Delete(pattern, with_body);
    if (method == "PUT") server_.Put(pattern, with_body);
    if (method == "PATCH") server_.Patch(pattern, with_body);
  }

  void respond(const Answer& answer, const Request& request, Response& response, const httplib::ContentReader* reader) {
    Call call = call_from(request);
    std::optional<Connections::Busy> busy(std::in_place, connections_, call.client);
    call.is_wanted = [&] { return !is_stopping_ && !request.is_connection_closed(); };
    call.read_body = [&](const ByteSink& sink) {
      if (reader == nullptr) return;
      busy.reset();  // While the body arrives, it is the client that may stall.
      read_body(request, *reader, sink);
      busy.emplace(connections_, call.client);
    };
    send(answer(call), response);
  }

  Handlers handlers_;
  Connections connections_;
  httplib::Server server_;
  int port_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::thread acceptor_;
};

Listener::Listener(const std::string& host, int port, Handlers handlers)
    : state_(std::make_unique<State>(host, port, std::move(handlers))) {}

Listener::~Listener() = default;

int Listener::port() const { return state_->port(); }

}  // namespace spikefit::server
