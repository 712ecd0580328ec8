#include "server/serve.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <thread>

#include "api/api.h"
#include "base/error.h"
#include "jobs/queue/take_up.h"
#include "server/service.h"

namespace spikefit {
namespace {

constexpr std::chrono::seconds kGrace{5};

std::string url_of(const std::string& host, int port) {
  return fmt::format("http://{}:{}", host.find(':') != std::string::npos ? "[" + host + "]" : host, port);
}

// The link holds the token, so it goes to a terminal only, and never to a file or a pipe.
void show_link(const server::Access& access, const std::string& host, int port) {
  std::FILE* terminal = ::isatty(STDOUT_FILENO) != 0 ? stdout : ::isatty(STDERR_FILENO) != 0 ? stderr : nullptr;
  if (terminal == nullptr) return;
  const std::string reachable = host == "0.0.0.0" ? "127.0.0.1" : host == "::" ? "::1" : host;
  fmt::print(terminal, "Open the page at {}\n", access.link(url_of(reachable, port)));
  std::fflush(terminal);
}

}  // namespace

void serve(const ServeOptions& options) {
  if (options.port < 0 || options.port > 65535) {
    fail_field("port", "port_out_of_range", "port must be from 0 to 65,535, not {port}.", options.port);
  }
  // An empty host would mean every address.
  if (options.host.empty()) fail_field("host", "host_empty", "host must not be empty.");
  sigset_t stops;
  ::sigemptyset(&stops);
  ::sigaddset(&stops, SIGINT);
  ::sigaddset(&stops, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  // Asking for the devices now makes a bad DEVICE fail the start, and spares the first caller the driver's start-up.
  api::devices();
  const server::Access access(api::home() / "token");
  server::Telemetry telemetry;
  server::Service service(access, telemetry);
  const server::Listener listener(options.host, options.port, service.handlers());

  fmt::print("listening on {}\n", url_of(options.host, listener.port()));
  std::fflush(stdout);
  show_link(access, options.host, listener.port());
  telemetry.note(access.whereabouts().text);

  std::atomic<bool> stopping = false;
  const jobs::QueueWatch queue([&] { return stopping.load(); });
  int signal = 0;
  ::sigwait(&stops, &signal);
  stopping = true;
  telemetry.note("Stopping. Jobs go on.");
  // The destructors wait for open calls and for the log's reader, and either may be stuck. Nothing unsaved is lost by
  // exiting without them.
  std::thread([] {
    std::this_thread::sleep_for(kGrace);
    std::_Exit(0);
  }).detach();
}

}  // namespace spikefit
