#include "jobs/store/speeds.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "base/wire.h"
#include "jobs/home.h"
#include "request/schema.h"

namespace spikefit {
namespace wire {

using jobs::Speed;

// clang-format off
const Object<Speed>& describe(Of<Speed>) {
  static const Object<Speed> object{"Speed", "What one job measured", {
    {"device_kind", &Speed::device_kind},
    {"request", &Speed::request},
    {"vocab_size", &Speed::vocab_size},
    {"threads", &Speed::threads},
    {"ranks", &Speed::ranks},
    {"step_seconds", &Speed::step_seconds},
    {"steps", &Speed::steps},
    {"overhead_seconds", &Speed::overhead_seconds},
    {"bytes_per_token", &Speed::bytes_per_token},
  }};
  return object;
}
// clang-format on

}  // namespace wire

namespace jobs {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr int kMostOfAKind = 12;
constexpr size_t kMostSpeeds = 60;

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "cpu";
}

// Whether a plan can be made from it, and its figures divided by.
bool is_sound(const Speed& speed) {
  const auto within = [](auto value, double least, double most) {
    return static_cast<double>(value) >= least && static_cast<double>(value) <= most;
  };
  return speed.request.device && within(speed.vocab_size, 1, 1 << 24) && within(speed.threads, 1, 1 << 16) &&
         within(speed.ranks, 1, 1 << 16) && speed.request.batch_size % speed.ranks == 0 && speed.steps > 0 &&
         within(speed.step_seconds, 1e-9, 1e9) && within(speed.overhead_seconds, 0, 1e9) &&
         within(speed.bytes_per_token, 1e-3, 1e9);
}

}  // namespace

fs::path speeds_path() { return home_path() / "speeds.json"; }

std::optional<std::string> device_kind(const Spec& spec, const std::optional<std::string>& gpu_name) {
  if (spec.request.device == Device::cuda) {
    if (!gpu_name) return {};
    // How much faster a card is in 16 bits varies too much between cards to be assumed.
    return fmt::format("{}; {}; ranks={}", *gpu_name, to_string(spec.request.precision), spec.ranks);
  }
  static const std::string processor = processor_name();
  return fmt::format("{}; threads={}; ranks={}", processor, spec.threads, spec.ranks);
}

std::vector<Speed> read_speeds() {
  std::vector<Speed> speeds;
  try {
    const Json stored = read_json(speeds_path());
    if (stored.at("format_version") == kFormatVersion) speeds = wire::read<std::vector<Speed>>(stored.at("speeds"));
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): the next job to end starts the file afresh.
  } catch (const Error&) {            // NOLINT(bugprone-empty-catch)
  }
  std::erase_if(speeds, [](const Speed& speed) { return !is_sound(speed); });
  return speeds;
}

// Of two jobs that end at the same moment, one's speed may be lost, which does no harm.
void add_speed(const Speed& speed, const std::string& job_id) {
  std::vector<Speed> kept = {speed};
  kept.front().request.name.reset();
  std::map<std::string, int> counts = {{speed.device_kind, 1}};
  for (Speed& older : read_speeds()) {
    if (kept.size() < kMostSpeeds && ++counts[older.device_kind] <= kMostOfAKind) kept.push_back(std::move(older));
  }
  try {
    // It is written in the job's folder, so that what a killed worker leaves goes with its job.
    AtomicFile file(job_folder(job_id) / speeds_path().filename(), 0600);
    file.write(dump_json({{"format_version", kFormatVersion}, {"speeds", wire::write(kept)}}));
    file.commit_as(speeds_path());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): forecasts then go by the earlier speeds.
  }
}

}  // namespace jobs
}  // namespace spikefit
