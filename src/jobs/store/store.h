#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jobs/store/database.h"
#include "jobs/store/record.h"

// The jobs of a home. Whatever reads them first marks as `interrupted` those of this host whose worker is gone.
namespace spikefit::jobs {

std::string host_name();

// Fails as `not_found`.
Record find_job(Database& store, const std::string& job_id);
// Newest first.
std::vector<Record> list_jobs(Database& store, int64_t limit, int64_t offset);
std::vector<Record> live_jobs(Database& store);
// Those that are live or can be resumed, and so still need their text, tokenizer and base model.
std::vector<Record> unfinished_jobs(Database& store);
// Fails as `conflict` if this field of an unfinished job's record has this id.
void require_unneeded(Database& store, const std::string& field, const std::string& id);
// In the order of JobState.
std::vector<int64_t> count_jobs(Database& store);

void insert_job(Database& store, const Record& record);
// Reads, changes and writes in one transaction.
Record update_job(Database& store, const std::string& job_id, const std::function<void(Record&)>& change);
// Sets the state, and clears what only a live job has.
void mark_ended(Job& job, JobState state);
// Fails as `conflict`.
void require_resumable(const Job& job);

// `force` also judges a job of another host, which may be gone for good.
Record cancel_job(Database& store, const std::string& job_id, bool force);
// With its metrics and checkpoints. A live job fails as `conflict`.
void delete_job(Database& store, const std::string& job_id);

}  // namespace spikefit::jobs
