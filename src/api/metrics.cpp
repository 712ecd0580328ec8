#include "jobs/store/metrics.h"

#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/options.h"
#include "jobs/store/store.h"

namespace spikefit::api {
namespace {

constexpr int64_t kMaxRows = 10'000;
// A model with hundreds of layers gets shorter pages.
constexpr int64_t kMaxRates = 1'000'000;

// The steps of a job that a query asks for.
struct Selection {
  Selection(const std::string& id, const MetricsQuery& query) : job_id(id), after(query.after_step) {
    if (after < 0) whole_number("after_step", after, 0, int64_t{1} << 53);
    if (query.max_points) whole_number("max_points", *query.max_points, 2, kMaxRows);
    jobs::find_job(store, job_id);
    last = jobs::last_metric_step(store, job_id);
    layers = jobs::layer_names(store, job_id);
    if (query.max_points && last > after) steps_per_row = (last - after + *query.max_points - 1) / *query.max_points;
  }

  void read(const std::function<void(const jobs::Metric&)>& take) {
    jobs::read_metrics(store, job_id, after, last, steps_per_row, take);
  }

  jobs::Database store;
  std::string job_id;
  int64_t after;
  int64_t last = 0;
  int64_t steps_per_row = 1;
  std::vector<std::string> layers;
};

// Rounds a firing rate, since all of a float's digits would double the size of an answer.
double rounded(float rate) { return std::round(static_cast<double>(rate) * 1e6) / 1e6; }

}  // namespace

Json metrics(const std::string& job_id, const MetricsQuery& query) {
  Selection selection(job_id, query);
  const int64_t page = std::min(kMaxRows, kMaxRates / (std::ssize(selection.layers) + 1));
  const bool more = !query.max_points && selection.last - selection.after > page;
  if (more) selection.last = selection.after + page;
  MetricTable table{job_id, selection.layers, selection.steps_per_row, more, {}};
  selection.read([&](const jobs::Metric& metric) {
    const StepReport& step = metric.report;
    MetricRow row{.step = step.step,
                  .train_loss = step.train_loss,
                  .validation_loss = step.validation_loss,
                  .learning_rate = step.learning_rate,
                  .gradient_norm = step.gradient_norm,
                  .tokens_per_second = step.tokens_per_second};
    if (step.validation_loss) row.validation_step = metric.validation_step;
    if (!metric.firing_rates.empty() && metric.firing_rates.size() == selection.layers.size()) {
      wire::Entries<double>& rates = row.firing_rates.emplace();
      for (size_t layer = 0; layer < selection.layers.size(); ++layer) {
        rates.emplace_back(selection.layers[layer], rounded(metric.firing_rates[layer]));
      }
    }
    table.metrics.push_back(std::move(row));
  });
  return wire::write(table);
}

void metrics_csv(const std::string& job_id, const MetricsQuery& query, const ByteSink& sink) {
  constexpr size_t kPieceBytes = 64 << 10;
  Selection selection(job_id, query);
  std::string text = "step,train_loss,validation_loss,learning_rate,gradient_norm,tokens_per_second";
  for (const std::string& layer : selection.layers) text += ",firing_rate." + layer;
  text += '\n';
  selection.read([&](const jobs::Metric& metric) {
    const StepReport& step = metric.report;
    const auto out = std::back_inserter(text);
    fmt::format_to(out, "{},{},{},{},{},{:.1f}", step.step, step.train_loss,
                   step.validation_loss ? fmt::to_string(*step.validation_loss) : "", step.learning_rate,
                   step.gradient_norm, step.tokens_per_second);
    for (const float rate : metric.firing_rates) fmt::format_to(out, ",{}", rounded(rate));
    if (metric.firing_rates.empty()) text.append(selection.layers.size(), ',');
    text += '\n';
    if (text.size() >= kPieceBytes) sink(std::exchange(text, {}));
  });
  if (!text.empty()) sink(text);
}

}  // namespace spikefit::api
