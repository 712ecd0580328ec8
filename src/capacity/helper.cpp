#include "capacity/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/module.h"

namespace spikefit {

using namespace std::chrono_literals;

Helper::Helper(const char* mode) {
  const std::string program = install_prefix() / "bin" / "spikefit-probe";
  const auto require = [&](int code) {
    if (code != 0)
      fail_uncoded(ErrorKind::unavailable, "Cannot start {}: {}.", program, std::generic_category().message(code));
  };
  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno);
  socket_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);

  // What a driver prints must not reach our output, and a hung helper must not hold a caller's pipe open.
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, far_end.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  const std::array<const char*, 3> arguments = {program.c_str(), mode, nullptr};
  const int code = ::posix_spawn(&pid_, arguments[0], &files, nullptr, const_cast<char**>(arguments.data()), environ);
  ::posix_spawn_file_actions_destroy(&files);
  require(code);
}

Helper::~Helper() {
  // Zero means that it is alive and still ours, so the id has not been reused.
  if (::waitpid(pid_, nullptr, WNOHANG) != 0) return;
  ::kill(pid_, SIGKILL);
  // A process that is stuck inside the kernel's driver never ends.
  const auto deadline = Clock::now() + 500ms;
  while (::waitpid(pid_, nullptr, WNOHANG) == 0 && Clock::now() < deadline) std::this_thread::sleep_for(100us);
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
