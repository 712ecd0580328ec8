#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace spikefit::server {

// Whether this is the literal of a loopback address, in either family.
bool is_loopback_address(const std::string& address);

// The account that holds the other end of an accepted TCP socket, if that end is on loopback and still open.
std::optional<uid_t> peer_owner(int socket);
// The same from /proc/net, which is far slower. peer_owner() turns to it where the kernel has no sock_diag.
std::optional<uid_t> peer_owner_from_proc(int socket);

}  // namespace spikefit::server
