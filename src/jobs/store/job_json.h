#pragma once

#include "capacity/report.h"
#include "spikefit/job.h"

// The wire forms of what the store keeps. They are also its stored forms.
namespace spikefit {
namespace jobs {

// What the list of models says about one.
struct ModelSummary {
  std::string model_id;
  std::optional<std::string> job_id;
  std::optional<std::string> name;
  Request request;
  int64_t parameters = 0;
  int64_t vocab_size = 0;
  int64_t steps = 0;
  std::optional<double> train_loss;
  std::optional<double> validation_loss;
  std::optional<std::string> base_model_id;
  int64_t bytes = 0;
  int64_t created_at = 0;  // Seconds since 1970.
  bool damaged = false;    // Neither its entry nor its folder can be read, so only its ids and size are known.
  std::vector<std::string> changed_files;  // Those that its manifest did not vouch for when it was imported.
};

}  // namespace jobs

namespace wire {

const Object<Job>& describe(Of<Job>);
const Object<Job::Failure>& describe(Of<Job::Failure>);
const Enumeration& describe(Of<JobState>);
const Object<jobs::ModelSummary>& describe(Of<jobs::ModelSummary>);

}  // namespace wire
}  // namespace spikefit
