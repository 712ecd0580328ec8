#include "jobs/store/job_json.h"

namespace spikefit::wire {

using jobs::ModelSummary;

// clang-format off
const Object<Job>& describe(Of<Job>) {
  static const Object<Job> object{"Job", "A training run, as the store last saw it", {
    {"job_id", &Job::job_id},
    {"state", &Job::state},
    {"request", &Job::request},
    {"capacity", &Job::capacity},
    {"step", &Job::step},
    {"steps", &Job::steps},
    {"train_loss", &Job::train_loss},
    {"validation_loss", &Job::validation_loss},
    {"tokens_per_second", &Job::tokens_per_second},
    {"peak_memory_mb", &Job::peak_memory_mb},
    {"model_id", &Job::model_id},
    {"error", &Job::error},
    {"phase", &Job::phase},
    {"seconds_left", &Job::seconds_left},
    {"checkpoint_step", &Job::checkpoint_step},
    {"unknown_token_share", &Job::unknown_token_share},
    {"bits_per_byte", &Job::bits_per_byte},
    {"cancel_requested", &Job::cancel_requested},
    {"out", &Job::out},
    {"host", &Job::host},
    {"worker_pid", &Job::worker_pid},
    {"created_at", &Job::created_at, KeyKind::time},
    {"ended_at", &Job::ended_at, KeyKind::time},
    {"resumable", &Job::resumable},
    {"best_model_id", &Job::best_model_id},
    {"best_validation_loss", &Job::best_validation_loss},
    {"best_step", &Job::best_step},
    {"damaged", &Job::damaged, KeyKind::added},
    {"text_summary", &Job::text_summary},
    {"text_summary_message", &Job::text_summary_message},
    {"owner", &Job::owner},
    {"version", &Job::version},
  }};
  return object;
}

const Object<Job::Failure>& describe(Of<Job::Failure>) {
  static const Object<Job::Failure> object{"Failure", "Why a job failed", {
    {"kind", &Job::Failure::kind},
    {"message", &Job::Failure::message},
    {"code", &Job::Failure::code, KeyKind::added},
    {"arguments", &Job::Failure::arguments, KeyKind::added},
  }};
  return object;
}

const Object<ModelSummary>& describe(Of<ModelSummary>) {
  static const Object<ModelSummary> object{"Model", "A trained model", {
    {"model_id", &ModelSummary::model_id},
    {"job_id", &ModelSummary::job_id},
    {"name", &ModelSummary::name},
    {"request", &ModelSummary::request},
    {"parameters", &ModelSummary::parameters},
    {"vocab_size", &ModelSummary::vocab_size},
    {"steps", &ModelSummary::steps},
    {"train_loss", &ModelSummary::train_loss},
    {"validation_loss", &ModelSummary::validation_loss},
    {"base_model_id", &ModelSummary::base_model_id},
    {"bytes", &ModelSummary::bytes},
    {"created_at", &ModelSummary::created_at, KeyKind::time},
    {"damaged", &ModelSummary::damaged, KeyKind::added},
    {"changed_files", &ModelSummary::changed_files, KeyKind::added},
  }};
  return object;
}
// clang-format on

const Enumeration& describe(Of<JobState>) {
  static const Enumeration states = enumeration_up_to("JobState", JobState::interrupted);
  return states;
}

}  // namespace spikefit::wire
