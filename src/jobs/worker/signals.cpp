#include "jobs/worker/signals.h"

#include <csignal>

#include "jobs/worker/progress.h"

namespace spikefit::jobs {
namespace {

std::atomic<bool> stop = false;

}  // namespace

void handle_job_signals() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stop = true; });
  std::signal(SIGUSR1, [](int) { request_checkpoint(); });
  std::signal(SIGPIPE, SIG_IGN);
}

const std::atomic<bool>& stop_requested() { return stop; }

}  // namespace spikefit::jobs
