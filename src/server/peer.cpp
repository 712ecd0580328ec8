#include "server/peer.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "base/files.h"

namespace spikefit::server {
namespace {

// An IPv4 address is held in its mapped form, ::ffff:a.b.c.d.
struct Endpoint {
  in6_addr address{};
  in_port_t port = 0;  // In network order.

  bool is_v4() const { return IN6_IS_ADDR_V4MAPPED(&address); }
  bool is_loopback() const { return is_v4() ? address.s6_addr[12] == 127 : IN6_IS_ADDR_LOOPBACK(&address); }
  void copy_address(void* into) const { std::memcpy(into, address.s6_addr + (is_v4() ? 12 : 0), is_v4() ? 4 : 16); }
};

in6_addr mapped(in_addr v4) {
  in6_addr address{};
  address.s6_addr16[5] = 0xffff;
  address.s6_addr32[3] = v4.s_addr;
  return address;
}

Endpoint endpoint(int socket, decltype(::getpeername) ask) {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } name{};
  socklen_t size = sizeof name;
  if (ask(socket, &name.any, &size) != 0) return {};
  if (name.any.sa_family == AF_INET) return {mapped(name.v4.sin_addr), name.v4.sin_port};
  return {name.v6.sin6_addr, name.v6.sin6_port};
}

// A socket that its process has closed has no inode, and the kernel then names root as its owner.
std::optional<uid_t> owner_if_open(uid_t uid, uint64_t inode) { return inode != 0 ? std::optional(uid) : std::nullopt; }

std::string as_in_proc(const Endpoint& end, bool v6) {
  std::string text;
  for (int word = v6 ? 0 : 3; word < 4; ++word) text += fmt::format("{:08X}", end.address.s6_addr32[word]);
  return fmt::format("{}:{:04X}", text, ntohs(end.port));
}

}  // namespace

bool is_loopback_address(const std::string& address) {
  if (in_addr v4{}; ::inet_pton(AF_INET, address.c_str(), &v4) == 1) return Endpoint{mapped(v4)}.is_loopback();
  Endpoint end;
  return ::inet_pton(AF_INET6, address.c_str(), &end.address) == 1 && end.is_loopback();
}

std::optional<uid_t> peer_owner(int socket) {
  const Endpoint peer = endpoint(socket, ::getpeername);
  const Endpoint own = endpoint(socket, ::getsockname);
  if (!peer.is_loopback()) return {};

  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
             {.sdiag_family = static_cast<uint8_t>(peer.is_v4() ? AF_INET : AF_INET6),
              .sdiag_protocol = IPPROTO_TCP,
              .idiag_states = ~0U,
              .id = {.idiag_sport = peer.port,
                     .idiag_dport = own.port,
                     .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  peer.copy_address(question.body.id.idiag_src);
  own.copy_address(question.body.id.idiag_dst);
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};

  // The kernel answers within send().
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  const bool answered = kernel && ::send(kernel.get(), &question, sizeof question, 0) == sizeof question &&
                        ::recv(kernel.get(), &answer, sizeof answer, 0) == sizeof answer &&
                        answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
  if (!answered) return peer_owner_from_proc(socket);
  // With no such connection, the look-up settles for a listener on the peer's port.
  if (answer.body.idiag_state == TCP_LISTEN) return {};
  return owner_if_open(answer.body.idiag_uid, answer.body.idiag_inode);
}

std::optional<uid_t> peer_owner_from_proc(int socket) {
  const Endpoint peer = endpoint(socket, ::getpeername);
  if (!peer.is_loopback()) return {};
  for (const bool v6 : {false, true}) {
    if (!v6 && !peer.is_v4()) continue;
    const std::string ends = " " + as_in_proc(peer, v6) + " " + as_in_proc(endpoint(socket, ::getsockname), v6) + " ";
    std::ifstream table(v6 ? "/proc/net/tcp6" : "/proc/net/tcp");
    for (std::string line; std::getline(table, line);) {
      const size_t found = line.find(ends);
      if (found == std::string::npos) continue;
      std::string state, queues, timer, retransmits, timeout;
      uid_t uid = 0;
      uint64_t inode = 0;
      std::istringstream(line.substr(found + ends.size())) >> state >> queues >> timer >> retransmits >> uid >>
          timeout >> inode;
      return owner_if_open(uid, inode);
    }
  }
  return {};
}

}  // namespace spikefit::server
