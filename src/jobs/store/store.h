#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jobs/store/database.h"
#include "jobs/store/record.h"

// The jobs of a home. Whatever reads them first marks as `interrupted` those of this host whose worker is gone.
// A job whose record cannot be read is given as `failed` and `damaged`.
namespace spikefit {
struct JobFilter;
}

namespace spikefit::jobs {

std::string host_name();

// Fails as `not_found`.
Record find_job(Database& store, const std::string& job_id);
// Newest first. A negative limit is none.
std::vector<Record> list_jobs(Database& store, const JobFilter& filter, int64_t limit, int64_t offset);
int64_t count_jobs(Database& store, const JobFilter& filter);
std::vector<Record> live_jobs(Database& store);
// Those that are live or can be resumed, and so still need their text, tokenizer and base model.
std::vector<Record> unfinished_jobs(Database& store);
// The id of an unfinished job, or a waiting queue entry, that reads this dataset or starts from this model, if there is
// one.
std::optional<std::string> job_needing(Database& store, const std::string& id);
// Fails as `conflict` if there is one.
void require_unneeded(Database& store, const std::string& id);
// In the order of JobState.
std::vector<int64_t> count_jobs(Database& store);

void insert_job(Database& store, const Record& record);
// Reads, changes and writes in one transaction. A damaged job fails as `damaged`.
Record update_job(Database& store, const std::string& job_id, const std::function<void(Record&)>& change);
// Sets the state, and clears what only a live job has.
void mark_ended(Job& job, JobState state);
// Throws a damaged job's error.
void require_undamaged(const Job& job);
// Fails as `conflict`.
void require_resumable(const Job& job);

// `force` also judges a job of another host, which may be gone for good.
Record cancel_job(Database& store, const std::string& job_id, bool force);
// With its metrics, checkpoints and queue entry. It works on a full disk. A live job fails as `conflict`.
void delete_job(Database& store, const std::string& job_id);

}  // namespace spikefit::jobs
