#include "jobs/launch/forecast.h"

#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>
#include <tuple>
#include <vector>

#include "capacity/cost.h"
#include "jobs/home.h"
#include "jobs/store/speeds.h"
#include "text/datasets/dataset.h"
#include "train/schedule.h"

namespace spikefit::jobs {
namespace {

// Where a tokenizer has not been used yet. It sizes the validations only, and never a count of steps.
constexpr double kUsualBytesPerToken = 4;
// A run's overhead is a fixed part, and a part that equals it at this many updated weights.
constexpr double kWeightsPerFixedOverhead = 2e6;
// Each speed counts this much less than the next newer one.
constexpr double kAging = 0.8;

double sum(const Work& parts) { return std::reduce(parts.begin(), parts.end()); }

// What a spec would take on the reference device.
struct Cost {
  explicit Cost(const Spec& spec) {
    const BatchWork seconds = reference_seconds(work_of(spec), spec);
    parts = seconds.step;
    step = sum(parts);
    validation = sum(seconds.validation);
    overhead = 1 + seconds.weights / kWeightsPerFixedOverhead;
  }

  // 0 for the same step. It grows with the difference in the mix of work, and more slowly with that in size.
  double distance_to(const Cost& other) const {
    double distance = 0.1 * std::abs(std::log(step / other.step));
    for (size_t kind = 0; kind < kWorkKinds; ++kind) {
      distance += std::abs(parts[kind] / step - other.parts[kind] / other.step);
    }
    return distance;
  }

  Work parts{};  // Of a step.
  double step = 0;
  double validation = 0;  // Of a batch.
  double overhead = 0;    // In units of its fixed part.
};

struct Precedent {
  Speed speed;
  Cost cost;
};
using Precedents = std::shared_ptr<const std::vector<Precedent>>;

// Null where no job has ended yet. The file is read again only when it has been replaced.
Precedents precedents() {
  struct stat status{};
  if (::stat(speeds_path().c_str(), &status) != 0) return {};
  const std::tuple version(status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  static std::mutex mutex;
  static auto cached_version = version;
  static Precedents cached;
  const std::lock_guard lock(mutex);
  if (cached && cached_version == version) return cached;
  std::vector<Precedent> read;
  for (const Speed& speed : read_speeds()) read.push_back({speed, Cost(speed.spec())});
  cached_version = version;
  return cached = std::make_shared<const std::vector<Precedent>>(std::move(read));
}

// From the reference device's costs to the seconds on a real one.
struct Scale {
  double work = 0;
  double overhead = 0;
};

// A weighted mean over the jobs on this kind of device. Similar, recent and long ones count most.
std::optional<Scale> scale_for(const Cost& cost, const std::string& kind, const std::vector<Precedent>& all) {
  double weights = 0, log_work = 0, overhead = 0, freshness = 1;
  for (const auto& [speed, its_cost] : all) {
    if (speed.device_kind != kind) continue;
    const double trust = std::min(1.0, speed.step_seconds * static_cast<double>(speed.steps));
    const double weight = freshness * trust / std::pow(0.1 + cost.distance_to(its_cost), 2);
    weights += weight;
    log_work += weight * std::log(speed.step_seconds / its_cost.step);
    overhead += weight * speed.overhead_seconds / its_cost.overhead;
    freshness *= kAging;
  }
  if (weights == 0) return {};
  return Scale{std::exp(log_work / weights), overhead / weights};
}

std::optional<double> bytes_per_token(const Request& request, const std::vector<Precedent>& all) {
  if (request.tokenizer == "byte") return 1;
  for (const Precedent& each : all) {
    if (each.speed.request.tokenizer == request.tokenizer) return each.speed.bytes_per_token;
  }
  return {};
}

// Fails where a text is missing or too short, as the launch will.
std::optional<Schedule> schedule_of(const CapacityQuery& query, Request request, const std::vector<Precedent>& all) {
  if (query.steps) {
    request.steps = query.steps;
    request.epochs.reset();
  }
  const std::optional<double> token_bytes = bytes_per_token(request, all);
  const bool text_is_the_bases = request.base_model_id && !request.dataset;
  if (request.epochs && (!token_bytes || text_is_the_bases)) return {};
  const auto tokens = [&](const std::optional<std::string>& id) {
    const int64_t bytes = id ? text::find_dataset(home_path(), *id).bytes : text::sample_bytes();
    return static_cast<int64_t>(static_cast<double>(bytes) / token_bytes.value_or(kUsualBytesPerToken));
  };
  return Schedule(request, tokens(request.dataset),
                  request.validation_dataset ? std::optional(tokens(request.validation_dataset)) : std::nullopt);
}

// In batches, over the steps after `done`.
double validated_batches(const Schedule& schedule, const Request& request, int64_t done) {
  const auto times = [&](int64_t gap) { return std::max<int64_t>(0, (schedule.steps() - 1) / gap - done / gap); };
  int64_t interim = times(schedule.eval_every());
  if (const auto gap = request.checkpoint_every) interim += times(*gap) - times(std::lcm(*gap, schedule.eval_every()));
  // At the end, the last weights are compared with the best ones on the interim validations' windows.
  if (interim > 0 && schedule.interim_windows() < schedule.final_windows()) ++interim;
  const double windows = static_cast<double>(interim) * static_cast<double>(schedule.interim_windows()) +
                         static_cast<double>(schedule.final_windows());
  return windows / static_cast<double>(request.batch_size);
}

}  // namespace

std::optional<double> forecast_seconds(const CapacityQuery& query, const Memory& memory) try {
  if (query.purpose != Purpose::training || !query.vocab_size || memory.hypothetical) return {};
  const Precedents all = precedents();
  if (!all) return {};
  const Spec spec = spec_of(query);
  const std::optional<std::string> kind = device_kind(spec, memory.gpu_name);
  if (!kind) return {};
  const Cost cost(spec);
  const std::optional<Scale> scale = scale_for(cost, *kind, *all);
  const std::optional<Schedule> schedule = scale ? schedule_of(query, spec.request, *all) : std::nullopt;
  if (!schedule) return {};

  const auto steps = static_cast<double>(std::max<int64_t>(0, schedule->steps() - query.steps_done));
  const double validating = validated_batches(*schedule, spec.request, query.steps_done) * cost.validation;
  return scale->work * (steps * cost.step + validating) + scale->overhead * cost.overhead;
} catch (const Error&) {
  return {};
}

}  // namespace spikefit::jobs
