#include "jobs/store/metrics.h"

#include <SQLiteCpp/Column.h>

#include <algorithm>
#include <cstring>

namespace spikefit::jobs {
namespace {

// Reading this many keeps writers waiting for a millisecond or two.
constexpr int64_t kStepsPerRead = 4096;
constexpr int64_t kStepsPerDeletion = 1 << 18;

Metric metric_in(const Database::Row& row) {
  Metric metric{{.step = row.getColumn(0).getInt64(),
                 .train_loss = row.getColumn(1).getDouble(),
                 .gradient_norm = row.getColumn(2).getDouble(),
                 .learning_rate = row.getColumn(3).getDouble(),
                 .tokens_per_second = row.getColumn(4).getDouble()}};
  if (!row.isColumnNull(5)) metric.report.validation_loss = row.getColumn(5).getDouble();
  if (!row.isColumnNull(6)) {
    const SQLite::Column rates = row.getColumn(6);
    metric.firing_rates.resize(static_cast<size_t>(rates.getBytes()) / sizeof(float));
    std::memcpy(metric.firing_rates.data(), rates.getBlob(), metric.firing_rates.size() * sizeof(float));
  }
  return metric;
}

// Folds the `count`th step of a run into the run's row.
void merge(Metric& row, Metric& next, int64_t count) {
  for (const auto mean : {&StepReport::train_loss, &StepReport::gradient_norm, &StepReport::learning_rate,
                          &StepReport::tokens_per_second}) {
    row.report.*mean += (next.report.*mean - row.report.*mean) / static_cast<double>(count);
  }
  row.report.step = next.report.step;
  if (next.report.validation_loss) {
    row.report.validation_loss = next.report.validation_loss;
    row.validation_step = next.report.step;
  }
  if (!next.firing_rates.empty()) row.firing_rates = std::move(next.firing_rates);
}

// A deletion copies each page that it changes to the journal, so the less room there is, the fewer rows go at a time.
void drop_in_pieces(Database& store, const std::string& job_id) {
  for (int64_t last = last_metric_step(store, job_id), piece = kStepsPerDeletion; last > 0;) {
    try {
      store.transaction([&] { drop_metrics(store, job_id, std::max<int64_t>(0, last - piece)); });
      last = last_metric_step(store, job_id);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::disk_full || piece == 1) throw;
      piece /= 2;
    }
  }
}

}  // namespace

void add_metrics(Database& store, const std::string& job_id, std::span<const Metric> metrics) {
  for (const auto& [step, rates, validation_step] : metrics) {
    store.run(
        "INSERT OR REPLACE INTO metrics (job_id, step, train_loss, gradient_norm, learning_rate, tokens_per_second,"
        " validation_loss, firing_rates) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        {job_id, step.step, step.train_loss, step.gradient_norm, step.learning_rate, step.tokens_per_second,
         step.validation_loss, std::span<const float>(rates)});
  }
}

void drop_metrics(Database& store, const std::string& job_id, int64_t after_step) {
  store.run("DELETE FROM metrics WHERE job_id = ? AND step > ?", {job_id, after_step});
  if (after_step == 0) store.run("DELETE FROM layers WHERE job_id = ?", {job_id});
}

void drop_orphan_metrics(Database& store) {
  // Each lookup skips to the next job in the index, so this does not read every row.
  std::optional<std::string> job_id = "";
  while ((job_id = store.text("SELECT job_id FROM metrics WHERE job_id > ? LIMIT 1", {*job_id}))) {
    if (store.number("SELECT count(*) FROM jobs WHERE job_id = ?", {*job_id}) == 0) drop_in_pieces(store, *job_id);
  }
}

int64_t last_metric_step(Database& store, const std::string& job_id) {
  return store.number("SELECT max(step) FROM metrics WHERE job_id = ?", {job_id});
}

void set_layer_names(Database& store, const std::string& job_id, std::span<const std::string> names) {
  for (int64_t position = 0; const std::string& name : names) {
    store.run("INSERT OR REPLACE INTO layers VALUES (?, ?, ?)", {job_id, position++, name});
  }
}

std::vector<std::string> layer_names(Database& store, const std::string& job_id) {
  std::vector<std::string> names;
  store.run("SELECT name FROM layers WHERE job_id = ? ORDER BY position", {job_id},
            [&](const Database::Row& row) { names.push_back(row.getColumn(0).getString()); });
  return names;
}

void read_metrics(Database& store, const std::string& job_id, int64_t after_step, int64_t last_step,
                  int64_t steps_per_row, const std::function<void(const Metric&)>& take) {
  const auto run_of = [&](const Metric& metric) { return (metric.report.step - after_step - 1) / steps_per_row; };
  Metric row;
  int64_t count = 0;
  std::vector<Metric> read;
  for (int64_t after = after_step; after < last_step; after += kStepsPerRead) {
    read.clear();
    store.run(
        "SELECT step, train_loss, gradient_norm, learning_rate, tokens_per_second, validation_loss, firing_rates"
        " FROM metrics WHERE job_id = ? AND step > ? AND step <= ? ORDER BY step",
        {job_id, after, std::min(after + kStepsPerRead, last_step)},
        [&](const Database::Row& stored) { read.push_back(metric_in(stored)); });
    for (Metric& next : read) {
      if (count > 0 && run_of(next) != run_of(row)) {
        take(std::exchange(row, {}));
        count = 0;
      }
      merge(row, next, ++count);
    }
  }
  if (count > 0) take(row);
}

}  // namespace spikefit::jobs
