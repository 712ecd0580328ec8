#include "model/activity.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/coding.h"

namespace spikefit {
namespace {

Activity::Part& part_named(std::vector<Activity::Part>& parts, std::string_view name) {
  const auto found = std::ranges::find(parts, name, &Activity::Part::name);
  return found != parts.end() ? *found : parts.emplace_back(std::string(name));
}

}  // namespace

std::string name_of(const SpikeLayer& layer) { return fmt::format("blocks.{}.{}", layer.block, layer.name); }

Activity activity_of(const Spec& spec, const Plan& plan, std::span<const int64_t> spike_counts, int64_t windows,
                     int64_t length) {
  const auto time_steps = static_cast<double>(spec.request.time_steps);
  Activity activity;
  for (const SpikeLayer& layer : plan.spike_layers) {
    const double chances = static_cast<double>(windows * length * layer.spikes.columns) * time_steps;
    activity.layers.push_back({name_of(layer), static_cast<double>(spike_counts[activity.layers.size()]) / chances});
  }

  const double mean_keys = static_cast<double>(length + 1) / 2;
  for (const CountedPart& counted : plan.counted_parts) {
    using enum CountedPart::Kind;
    const double products = static_cast<double>(counted.products) * (counted.kind == attention ? mean_keys : 1);
    Activity::Part& part = part_named(activity.parts, counted.name);
    part.twin_multiply_accumulates += products;
    if (!counted.input) {
      part.multiply_accumulates += products * static_cast<double>(rows_per_token(spec.request));
      continue;
    }
    // A product with a spike is an addition, and one with no spike is not made.
    const double accumulates = products * time_steps * activity.layers[*counted.input].firing_rate;
    part.accumulates += accumulates;
    if (counted.kind == matrix) activity.synaptic_operations_per_token += accumulates;
  }
  const auto head = static_cast<double>(spec.vocab_size * spec.request.d_model);
  activity.parts.push_back({"head", 0, head, head});
  return activity;
}

}  // namespace spikefit
