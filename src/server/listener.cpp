#include "server/listener.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <httplib.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/spelling.h"
#include "server/connections.h"

namespace spikefit::server {
namespace {

using namespace std::chrono_literals;

constexpr rlim_t kMaxConnections = 2048;
constexpr time_t kSilenceSeconds = 60;
constexpr auto kLinger = 10s;

// Each connection may also hold a few files open.
size_t connection_limit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, 4 * kMaxConnections));
  ::setrlimit(RLIMIT_NOFILE, &files);
  return std::min(kMaxConnections, files.rlim_cur / 4);
}

// The state of the request that this thread is serving.
struct Exchange {
  int socket = -1;
  bool answered = false;
  bool body_unread = false;
  bool must_close = false;
};
thread_local Exchange exchange;

Call call_from(const httplib::Request& request) {
  Call call{.socket = exchange.socket, .peer = request.remote_addr, .method = request.method};
  std::istringstream path(request.target.substr(0, request.target.find('?')));
  path.ignore(1);
  for (std::string segment; std::getline(path, segment, '/');) {
    call.segments.push_back(httplib::decode_path_component(segment));
  }
  call.query.insert(request.params.begin(), request.params.end());
  for (const auto& [name, value] : request.headers) {
    const auto [entry, is_first] = call.headers.emplace(lower_case(name), value);
    if (!is_first) entry->second += "," + value;
  }
  call.declared_bytes = request.get_header_value_u64("Content-Length");
  return call;
}

// Takes routing, ranges and unread bodies out of the library's hands.
void prepare(httplib::Request& request) {
  request.path = "/";
  request.ranges.clear();
  request.body_consumed_ = true;
  const bool is_chunked = request.has_header("Transfer-Encoding");
  if (!is_chunked && !request.has_header("Content-Length")) request.set_header("Content-Length", "0");
  exchange.body_unread = is_chunked || request.get_header_value("Content-Length") != "0";
}

// Closing a socket with unread bytes resets it, and a client that is still sending would lose our answer.
void linger(int socket, httplib::Stream& stream) {
  ::shutdown(socket, SHUT_WR);
  stream.set_read_timeout(1);
  const auto deadline = std::chrono::steady_clock::now() + kLinger;
  std::vector<char> buffer(size_t{64} << 10);
  while (stream.read(buffer.data(), buffer.size()) > 0 && std::chrono::steady_clock::now() < deadline) {
  }
}

}  // namespace

class Listener::Server : public httplib::Server {
 public:
  Server(const std::string& host, int asked_port, Responder& responder) : responder_(responder) {
    configure();
    errno = 0;
    port = asked_port == 0 ? bind_to_any_port(host) : bind_to_port(host, asked_port) ? asked_port : -1;
    if (port < 0) {
      const bool is_known = errno == EADDRINUSE || errno == EACCES;
      fail_uncoded(ErrorKind::io, "Cannot listen on {} port {}: {}.", host, asked_port,
                   is_known ? std::generic_category().message(errno) : "that is no address of this host");
    }
    acceptor_ = std::thread([this] { accept_all(); });
  }

  ~Server() override {
    ::shutdown(svr_sock_, SHUT_RDWR);
    acceptor_.join();
    ::close(svr_sock_);
    connections_.drain();
  }

  int port = 0;

 private:
  void configure() {
    set_payload_max_length(SIZE_MAX);  // Each route has its own limit.
    // The default, SO_REUSEPORT, would let a second server share the port unnoticed.
    set_socket_options([](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });

    Post("/", [this](const auto& request, auto& response, const httplib::ContentReader& reader) {
      answer(request, response, &reader);
    });
    set_pre_routing_handler([this](const auto& request, auto& response) {
      if (request.method == "POST") return HandlerResponse::Unhandled;
      answer(request, response, nullptr);
      return HandlerResponse::Handled;
    });
    set_error_handler(HandlerWithResponse([this](const auto& request, auto& response) {
      if (exchange.answered) return HandlerResponse::Unhandled;
      const std::string cause = httplib::status_message(response.status);
      send(responder_.reject(call_from(request), response.status, "The HTTP message cannot be read: " + cause + "."),
           response);
      return HandlerResponse::Handled;
    }));
    set_post_routing_handler([](const auto&, auto& response) {
      response.headers.erase("Keep-Alive");
      response.headers.erase("Accept-Ranges");
      if (exchange.body_unread && !response.has_header("Connection")) response.set_header("Connection", "close");
      exchange.must_close = response.has_header("Connection");
    });
  }

  // The library's own loop can queue a connection behind ones that block, and ends when the host is short of memory.
  void accept_all() {
    for (;;) {
      const int socket = ::accept4(svr_sock_, nullptr, nullptr, SOCK_CLOEXEC);
      if (socket >= 0) {
        connections_.adopt(socket, [this, socket] { converse(socket); });
      } else if (errno == EINVAL) {  // It has been shut down.
        return;
      } else {
        std::this_thread::sleep_for(10ms);
      }
    }
  }

  void converse(int socket) {
    httplib::set_socket_opt(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    httplib::detail::set_socket_opt_time(socket, SOL_SOCKET, SO_SNDTIMEO, kSilenceSeconds, 0);
    httplib::detail::SocketStream stream(socket, kSilenceSeconds, 0, kSilenceSeconds, 0);
    std::string peer;
    int peer_port = 0;
    stream.get_remote_ip_and_port(peer, peer_port);
    for (bool closed = false; !closed && !exchange.must_close;) {
      exchange = {.socket = socket};
      if (!process_request(stream, peer, peer_port, "", 0, false, closed, prepare)) return;
    }
    linger(socket, stream);
  }

  void answer(const httplib::Request& request, httplib::Response& response, const httplib::ContentReader* reader) {
    Call call = call_from(request);
    call.is_wanted = [&] { return !request.is_connection_closed(); };
    call.read_body = [&](const ByteSink& sink) {
      const bool is_coded = request.has_header("Content-Encoding") ||
                            lower_case(request.get_header_value("Transfer-Encoding", "chunked")) != "chunked";
      if (is_coded || request.is_multipart_form_data()) {
        throw HttpError(415, "Send the body as it is, with no multipart form and no Content-Encoding.");
      }
      connections_.mark_waiting(call.socket);
      const bool is_whole = reader != nullptr && (*reader)([&](const char* data, size_t bytes) {
                              sink({data, bytes});
                              connections_.mark_waiting(call.socket);
                              return true;
                            });
      if (!is_whole) throw HttpError(400, "The body was cut off, or its framing is broken.");
      connections_.mark_busy(call.socket);
      exchange.body_unread = false;
    };
    connections_.mark_busy(call.socket);
    send(responder_.answer(call), response);
    connections_.mark_waiting(call.socket);
  }

  void send(Reply reply, httplib::Response& response) {
    exchange.answered = true;
    response.status = reply.status;
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    if (!reply.stream) return response.set_content(std::move(reply.body), reply.media_type);

    const auto write_all = [this, stream = std::move(reply.stream)](httplib::DataSink& sink) {
      try {
        stream([&](std::string_view bytes) {
          if (!bytes.empty() && !sink.write(bytes.data(), bytes.size())) throw HttpError(400, "The client has gone.");
          connections_.mark_waiting(exchange.socket);
        });
      } catch (const std::exception&) {
        return false;
      }
      if (sink.done) sink.done();
      return true;
    };
    if (reply.stream_bytes) {
      response.set_content_provider(
          *reply.stream_bytes, reply.media_type,
          [write_all](size_t from, size_t, auto& sink) { return from == 0 && write_all(sink); });
    } else {
      response.set_chunked_content_provider(reply.media_type,
                                            [write_all](size_t, auto& sink) { return write_all(sink); });
    }
  }

  Responder& responder_;
  Connections connections_{connection_limit()};
  std::thread acceptor_;
};

Listener::Listener(const std::string& host, int port, Responder& responder)
    : server_(std::make_unique<Server>(host, port, responder)) {}

Listener::~Listener() = default;

int Listener::port() const { return server_->port; }

}  // namespace spikefit::server
