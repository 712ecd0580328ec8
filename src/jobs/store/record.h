#pragma once

#include <exception>
#include <optional>
#include <string>

#include "base/json.h"
#include "spikefit/job.h"

namespace spikefit::jobs {

// A job, and all that its worker needs in order to run it the same way again.
struct Record {
  Job job;
  std::string dataset_id;
  std::string tokenizer_digest;           // Empty with a base model, which brings its own.
  std::optional<std::string> base_model;  // Not set where the base is a checkpoint: the job then has a copy.
  int64_t vocab_size = 0;
  int64_t threads = 1;
  int64_t ranks = 1;
  bool stop_now = false;  // A forced cancel.
};

// As users see it.
Json to_json(const Job& job);

std::string serialize(const Record& record);
// Fails as `damaged` unless the text is a record of this job.
Record deserialize(const std::string& job_id, const std::string& text);

int64_t now();
// "2027-01-04T11:00:56Z".
std::string iso_time(int64_t seconds);

// The kind and sentence of any exception.
Job::Failure failure_of(const std::exception& error);

}  // namespace spikefit::jobs
