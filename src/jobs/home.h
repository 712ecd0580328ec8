#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

// Where state lives. Ids become paths here, so pass only those that the store knows.
namespace spikefit::jobs {

// $SPIKEFIT_HOME as an absolute path. It may not exist.
fs::path home_path();
// The same, made if it is missing. Afterwards no other account can read what spikefit keeps there.
fs::path make_home();

inline fs::path store_path() { return home_path() / "store.sqlite"; }
inline fs::path jobs_folder() { return home_path() / "jobs"; }
inline fs::path models_folder() { return home_path() / "models"; }
inline fs::path job_folder(const std::string& job_id) { return jobs_folder() / job_id; }
inline fs::path checkpoints_folder(const std::string& job_id) { return job_folder(job_id) / "checkpoints"; }
// The job's own copy of the checkpoint that it started from.
inline fs::path base_folder(const std::string& job_id) { return job_folder(job_id) / "base"; }
inline fs::path worker_log(const std::string& job_id) { return job_folder(job_id) / "worker.log"; }
// Disk space that a worker holds back, so that it can record its end on a full disk.
inline fs::path spare_space(const std::string& job_id) { return job_folder(job_id) / "spare"; }

// "job-" and 12 hexadecimal digits.
bool is_job_id(std::string_view name);
// "model-" and its job's digits. The model of a job's best weights adds "-step" and their step.
// An imported model has no job: it has digits of its own, and ends in "-imported".
bool is_model_id(std::string_view name);
bool is_imported_model_id(std::string_view name);
std::string imported_model_id(std::string_view digits);
// The ids that have a folder. The home may also have a `jobs` or `models` of the user's own, whose entries are skipped.
std::vector<std::string> job_folder_ids();
std::vector<std::string> model_folder_ids();

}  // namespace spikefit::jobs
