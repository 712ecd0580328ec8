#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jobs/store/database.h"
#include "train/loop.h"

namespace spikefit::jobs {

struct Metric {
  StepReport report;
  std::vector<float> firing_rates;  // In the order of layer_names(); empty on a step that did not measure them.
  int64_t validation_step = 0;      // In a row that read_metrics() gives: the step of its validation loss.
};

void add_metrics(Database& store, const std::string& job_id, std::span<const Metric> metrics);
// Those after this step. From step 0, the layers' names go too.
void drop_metrics(Database& store, const std::string& job_id, int64_t after_step);
// Those of jobs that the store no longer lists. It works on a full disk.
void drop_orphan_metrics(Database& store);
int64_t last_metric_step(Database& store, const std::string& job_id);

void set_layer_names(Database& store, const std::string& job_id, std::span<const std::string> names);
std::vector<std::string> layer_names(Database& store, const std::string& job_id);

// Gives one row for each run of `steps_per_row` steps after `after_step` up to `last_step`: their means, with their
// last step number, validation loss and firing rates. No lock is held while `take` runs.
void read_metrics(Database& store, const std::string& job_id, int64_t after_step, int64_t last_step,
                  int64_t steps_per_row, const std::function<void(const Metric&)>& take);

}  // namespace spikefit::jobs
