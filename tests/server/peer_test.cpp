#include "server/peer.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "base/files.h"

namespace spikefit::server {
namespace {

struct Connection {
  Connection() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* any = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const Descriptor listener(::socket(AF_INET, SOCK_STREAM, 0));
    EXPECT_EQ(::bind(listener.get(), any, size), 0);
    EXPECT_EQ(::listen(listener.get(), 1), 0);
    EXPECT_EQ(::getsockname(listener.get(), any, &size), 0);
    EXPECT_EQ(::connect(client.get(), any, size), 0);
    accepted = Descriptor(::accept(listener.get(), nullptr, nullptr));
  }

  Descriptor client{::socket(AF_INET, SOCK_STREAM, 0)};
  Descriptor accepted;
};

TEST(PeerOwner, IsKnownUntilTheClientCloses) {
  for (const auto owner : {peer_owner, peer_owner_from_proc}) {
    Connection connection;
    EXPECT_EQ(owner(connection.accepted.get()), ::geteuid());
    ::shutdown(connection.client.get(), SHUT_WR);
    EXPECT_EQ(owner(connection.accepted.get()), ::geteuid());
    // The kernel now names root, who would get in without a token if root ran the server.
    connection.client = Descriptor();
    EXPECT_EQ(owner(connection.accepted.get()), std::nullopt);
  }
}

TEST(PeerOwner, KnowsLoopbackAddresses) {
  for (const char* address : {"127.0.0.1", "127.8.9.1", "::1", "::ffff:127.0.0.1"}) {
    EXPECT_TRUE(is_loopback_address(address)) << address;
  }
  for (const char* address : {"", "0.0.0.0", "::", "192.0.2.127", "::ffff:192.0.2.1", "127.0.0.1.example"}) {
    EXPECT_FALSE(is_loopback_address(address)) << address;
  }
}

}  // namespace
}  // namespace spikefit::server
