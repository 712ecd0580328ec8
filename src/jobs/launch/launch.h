#pragma once

#include <functional>
#include <string>

#include "jobs/launch/admission.h"
#include "jobs/store/models.h"
#include "jobs/store/record.h"
#include "text/datasets/dataset.h"

// The steps from a request to a live job. start_job() and resume_job() take them all.
namespace spikefit::jobs {

// A job that is ready to be admitted.
struct Launch {
  Record record;  // Its id is empty unless it is being resumed.
  CapacityQuery query;
  std::optional<ModelFolder> base_checkpoint;
  Descriptor lease{};
  // Runs in the transaction that makes a new job. If it throws, there is no job.
  std::function<void(Database& store, const std::string& job_id)> on_create{};
  std::string new_id{};  // For a new job; a random one if empty. If a job has it, the launch fails as `conflict`.
};

// The dataset that this field of a request names. Throws InvalidRequest if there is none.
text::Dataset named_dataset(const std::string& field, const std::string& id);
// Whether a text is long enough for the request's windows under any real tokenizer, with half of it held out.
bool is_ample(const text::Dataset& dataset, const Request& request);

// The files as a dataset. The caller holds a lease on the home.
text::Dataset store_text(const Text& text, text::Use use = text::Use::read);

// Checks `--out`, stores the text and pins the tokenizer. No job exists yet. Throws InvalidRequest.
Launch prepare_job(const CapacityQuery& query, const TrainOptions& options);
// A job that cannot be resumed fails as `conflict`.
Launch prepare_resume(const std::string& job_id);

// All that comes before admission, for a new job and for a resumed one. They call the two above.
Launch prepare_start(const Request& request, const TrainOptions& options, Peers& peers);
// A `gpu` replaces the one in the job's request.
Launch prepare_restart(const std::string& job_id, Peers& peers, const std::optional<std::string>& gpu = {});

// Makes the job `starting` on this host, and returns its lock. The job is `interrupted` once no process holds that.
// Of two that resume one job, the second fails as `conflict`.
Descriptor enlist(Launch& launch, const Capacity& capacity);

// Enlists the launch and starts its worker. If the worker cannot be started, the job has failed.
Job start_admitted(Launch& launch, const Admission& admission);

Job start_job(const Request& request, const TrainOptions& options, const std::string& new_id = {});
Job resume_job(const std::string& job_id, const Gate& gate, const std::optional<std::string>& gpu = {});

}  // namespace spikefit::jobs
