#include "server/telemetry.h"

#include <fmt/ranges.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <nlohmann/json.hpp>

#include "api/api.h"

namespace spikefit::server {
namespace {

constexpr size_t kLogBacklog = 4096;

prometheus::Family<prometheus::Gauge>& gauges(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

void add_jobs_and_devices(prometheus::Registry& registry) {
  auto& jobs = gauges(registry, "spikefit_jobs", "Jobs in the store, by state");
  const Json counts = api::job_counts();
  for (const auto& [state, count] : counts.items()) jobs.Add({{"state", state}}).Set(count.get<double>());

  auto& available = gauges(registry, "spikefit_memory_available_bytes", "Free memory, by device");
  auto& total = gauges(registry, "spikefit_memory_total_bytes", "All memory, by device");
  const auto add = [&](const std::string& device, const Json& memory) {
    if (memory["total_mb"].is_null()) return;
    available.Add({{"device", device}}).Set(memory["available_mb"].get<double>() * (1 << 20));
    total.Add({{"device", device}}).Set(memory["total_mb"].get<double>() * (1 << 20));
  };
  const Json devices = api::devices();
  add("cpu", devices["host"]);
  for (const Json& card : devices["devices"]) add(card["gpu_uuid"].get<std::string>(), card);
}

}  // namespace

struct Telemetry::State {
  std::shared_ptr<spdlog::details::thread_pool> writer = std::make_shared<spdlog::details::thread_pool>(kLogBacklog, 1);
  std::shared_ptr<spdlog::logger> log =
      std::make_shared<spdlog::async_logger>("spikefit", std::make_shared<spdlog::sinks::stderr_sink_mt>(), writer,
                                             spdlog::async_overflow_policy::overrun_oldest);
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& calls = prometheus::BuildCounter()
                                                       .Name("spikefit_http_requests_total")
                                                       .Help("Answered calls, by route and status")
                                                       .Register(registry);
  prometheus::Family<prometheus::Histogram>& durations = prometheus::BuildHistogram()
                                                             .Name("spikefit_http_request_duration_seconds")
                                                             .Help("The time to an answer's first byte, by route")
                                                             .Register(registry);
};

Telemetry::Telemetry() : state_(std::make_unique<State>()) {
  state_->log->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
}

Telemetry::~Telemetry() = default;

void Telemetry::note(std::string_view sentence) { state_->log->info(sentence); }

void Telemetry::record(const Call& call, std::string_view route, const Reply& reply,
                       std::chrono::duration<double> took) {
  static const prometheus::Histogram::BucketBoundaries kSeconds = {0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 120};
  state_->calls.Add({{"route", std::string(route)}, {"status", std::to_string(reply.status)}}).Increment();
  state_->durations.Add({{"route", std::string(route)}}, kSeconds).Observe(took.count());

  // Nothing that a client wrote is logged: an error's sentence quotes values and text, so its code stands in for it.
  // The id of a call that succeeded is one of the server's own.
  std::string asked(route);
  const size_t id = asked.find("{id}");
  if (id != std::string::npos && reply.fault.empty()) asked.replace(id, 4, call.id.substr(0, 128));
  std::string line = fmt::format("{} {:?} {} {:.2f} ms", call.client.host, asked, reply.status, took.count() * 1000);
  if (!reply.fault.empty()) line += " " + reply.fault;
  state_->log->log(reply.status >= 500 ? spdlog::level::err : spdlog::level::info, std::string_view(line));
}

std::string Telemetry::exposition() const {
  prometheus::Registry now;
  add_jobs_and_devices(now);
  const prometheus::TextSerializer text;
  return text.Serialize(state_->registry.Collect()) + text.Serialize(now.Collect());
}

}  // namespace spikefit::server
