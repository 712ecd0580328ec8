#include "server/serve.h"

#include <fmt/format.h>
#include <pthread.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "api/api.h"
#include "server/service.h"

namespace spikefit {
namespace {

constexpr std::chrono::seconds kGrace{5};

}  // namespace

void serve(const ServeOptions& options) {
  if (options.port < 0 || options.port > 65535) {
    throw InvalidRequest("port", fmt::format("port must be from 0 to 65,535, not {}.", options.port));
  }
  // An empty host would mean every address.
  if (options.host.empty()) throw InvalidRequest("host", "host must not be empty.");
  sigset_t stops;
  ::sigemptyset(&stops);
  ::sigaddset(&stops, SIGINT);
  ::sigaddset(&stops, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  // A bad DEVICE fails here, and the first caller does not wait for the driver to start.
  api::devices();
  const server::Access access(api::home() / "token");
  server::Telemetry telemetry;
  server::Service service(access, telemetry);
  const server::Listener listener(options.host, options.port, service);

  const bool is_v6 = options.host.find(':') != std::string::npos;
  fmt::print("listening on http://{}:{}\n", is_v6 ? "[" + options.host + "]" : options.host, listener.port());
  std::fflush(stdout);
  telemetry.note(access.advice());

  int signal = 0;
  ::sigwait(&stops, &signal);
  telemetry.note("Stopping. Jobs go on.");
  // A launch may be waiting for its device's lock, or nobody may be reading the log. Neither holds anything unsaved.
  std::thread([] {
    std::this_thread::sleep_for(kGrace);
    std::_Exit(0);
  }).detach();
}

}  // namespace spikefit
