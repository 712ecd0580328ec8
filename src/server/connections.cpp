// The HTTP library keeps its sockets to itself, so this file asks the kernel which ones the process has, and how long
// each has been silent.
#include "server/connections.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace spikefit::server {
namespace {

constexpr rlim_t kMaxConnections = 2048;

struct Socket {
  int descriptor = -1;
  Address client;
  uint32_t silent_ms = 0;  // Since a byte last went either way.
};

// `get_name` is getsockname() or getpeername().
std::optional<Address> address_of(int descriptor, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  if (get_name(descriptor, address, &length) != 0) return {};
  if (storage.ss_family != AF_INET && storage.ss_family != AF_INET6) return {};
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  constexpr int kInNumbers = NI_NUMERICHOST | NI_NUMERICSERV;
  if (::getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(), kInNumbers) != 0) return {};
  return Address{host.data(), std::stoi(port.data())};
}

// The connections that were accepted on this port, and that this process has not shut down.
std::vector<Socket> open_sockets(int port) {
  std::vector<Socket> sockets;
  std::error_code error;
  using Entries = std::filesystem::directory_iterator;
  for (Entries entry("/proc/self/fd", error); !error && entry != Entries(); entry.increment(error)) {
    const int descriptor = std::stoi(entry->path().filename());
    tcp_info info{};
    socklen_t length = sizeof info;
    if (::getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &length) != 0) continue;
    if (info.tcpi_state != TCP_ESTABLISHED && info.tcpi_state != TCP_CLOSE_WAIT) continue;
    const std::optional<Address> server = address_of(descriptor, ::getsockname);
    const std::optional<Address> client = address_of(descriptor, ::getpeername);
    if (!server || !client || server->port != port) continue;
    sockets.push_back({descriptor, *client, std::min(info.tcpi_last_data_recv, info.tcpi_last_data_sent)});
  }
  return sockets;
}

// The connection may have ended since it was listed, and its descriptor may now be something else's.
void shut_down(const Socket& socket, int how) {
  if (address_of(socket.descriptor, ::getpeername) == socket.client) ::shutdown(socket.descriptor, how);
}

// Each connection may also hold a few files open.
size_t connection_limit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, 4 * kMaxConnections));
  ::setrlimit(RLIMIT_NOFILE, &files);
  return std::min(kMaxConnections, files.rlim_cur / 4);
}

}  // namespace

Connections::Busy::Busy(Connections& connections, const Address& client) : connections_(connections) {
  const std::lock_guard lock(connections_.mutex_);
  entry_ = connections_.busy_.insert(connections_.busy_.end(), client);
}

Connections::Busy::~Busy() {
  const std::lock_guard lock(connections_.mutex_);
  connections_.busy_.erase(entry_);
}

Connections::Connections() : limit_(connection_limit()) {}

bool Connections::start(std::function<void()> serve) {
  const std::lock_guard lock(mutex_);
  if (threads_ >= limit_) close_stalled();
  try {
    std::thread([this, serve = std::move(serve)] {
      serve();
      const std::lock_guard ending(mutex_);
      --threads_;
      thread_ended_.notify_all();
    }).detach();
  } catch (const std::system_error&) {
    return false;
  }
  ++threads_;
  return true;
}

// If the server is working for all the others, the connection that is closed is the new one.
void Connections::close_stalled() {
  std::vector<Socket> sockets = open_sockets(port_);
  if (sockets.size() <= limit_) return;
  const size_t excess = sockets.size() - limit_;
  std::erase_if(sockets, [&](const Socket& socket) { return std::ranges::count(busy_, socket.client) > 0; });
  std::ranges::sort(sockets, std::greater(), &Socket::silent_ms);
  // Listing the sockets takes milliseconds, so a sixteenth of the idle ones go too, and the next few need no listing.
  sockets.resize(std::min(sockets.size(), excess + sockets.size() / 16));
  for (const Socket& socket : sockets) shut_down(socket, SHUT_RDWR);
}

void Connections::drain() {
  for (const Socket& socket : open_sockets(port_)) shut_down(socket, SHUT_RD);
  std::unique_lock lock(mutex_);
  thread_ended_.wait(lock, [&] { return threads_ == 0; });
}

}  // namespace spikefit::server
