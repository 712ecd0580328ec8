#pragma once

#include <string>

#include "base/files.h"

// Where state lives. Ids become paths here, so pass only those that the store knows.
namespace spikefit::jobs {

// $SPIKEFIT_HOME as an absolute path. It may not exist.
fs::path home_path();
// The same, made with mode 0700 if it is missing.
fs::path make_home();

inline fs::path jobs_folder() { return home_path() / "jobs"; }
inline fs::path models_folder() { return home_path() / "models"; }
inline fs::path job_folder(const std::string& job_id) { return jobs_folder() / job_id; }
inline fs::path checkpoints_folder(const std::string& job_id) { return job_folder(job_id) / "checkpoints"; }
// The job's own copy of the checkpoint that it started from.
inline fs::path base_folder(const std::string& job_id) { return job_folder(job_id) / "base"; }
inline fs::path worker_log(const std::string& job_id) { return job_folder(job_id) / "worker.log"; }
// Disk space that a worker holds back, so that it can record its end on a full disk.
inline fs::path spare_space(const std::string& job_id) { return job_folder(job_id) / "spare"; }

// Removes a file or folder, if it is there, and returns the bytes that its files held.
int64_t remove_tree(const fs::path& path);
int64_t tree_bytes(const fs::path& path);

}  // namespace spikefit::jobs
