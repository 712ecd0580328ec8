#include "capacity/helper.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/module.h"

namespace spikefit {

using namespace std::chrono_literals;

Helper::Helper(const char* mode) try {
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  socket_ = std::move(ours);
  // What a driver prints must not reach our output, and a hung helper must not hold a caller's pipe open.
  process_.emplace(Invocation{.arguments = {install_prefix() / "bin" / "spikefit-probe", mode},
                              .descriptors = {theirs.get(), Invocation::kNullDevice, Invocation::kNullDevice}});
} catch (const Error& error) {
  throw Error(ErrorKind::unavailable, error.message());
}

bool Helper::has_ended() const {
  pollfd socket{.fd = socket_.get(), .events = POLLRDHUP};
  return ::poll(&socket, 1, 0) > 0;
}

void Helper::send(const void* message, size_t bytes) const {
  ::send(socket_.get(), message, bytes, MSG_NOSIGNAL | MSG_DONTWAIT);
}

Helper::Outcome Helper::receive(void* message, size_t bytes, Clock::time_point deadline) const {
  pollfd socket{.fd = socket_.get(), .events = POLLIN};
  int ready = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    ready = ::poll(&socket, 1, static_cast<int>(std::max(left, 0ms).count()));
  } while (ready < 0 && errno == EINTR);
  if (ready <= 0) return Outcome::silent;
  const ssize_t got = ::recv(socket_.get(), message, bytes, MSG_TRUNC);
  return got == static_cast<ssize_t>(bytes) ? Outcome::answered : Outcome::ended;
}

}  // namespace spikefit
