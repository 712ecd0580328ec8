#include "jobs/store/store.h"

#include <SQLiteCpp/Column.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "jobs/home.h"
#include "jobs/locks.h"
#include "jobs/queue/entries.h"
#include "jobs/store/abandoned.h"
#include "jobs/store/metrics.h"
#include "jobs/store/models.h"
#include "jobs/store/recovery.h"
#include "spikefit/queue.h"
#include "train/best_weights.h"

namespace spikefit::jobs {
namespace {

// A damaged record shows what the copy in the job's folder says, if that can be read.
Record readable(const std::string& job_id, const std::string& text) {
  try {
    return deserialize(job_id, text);
  } catch (const Error& error) {
    Record record = read_record_copy(job_id).value_or(Record());
    const std::optional<int64_t> ended_at = record.job.ended_at;
    mark_ended(record.job, JobState::failed);
    record.job.ended_at = ended_at.value_or(record.job.created_at);
    record.job.job_id = job_id;
    record.job.damaged = true;
    record.job.error = failure_of(error);
    record.stop_now = false;
    return record;
  }
}

// `out` has a column of its own because a path need not be UTF-8, which JSON must be.
std::vector<Record> select(Database& store, const std::string& clause, Database::Values values = {}) {
  std::vector<std::array<std::string, 3>> rows;
  store.run(("SELECT job_id, record, out FROM jobs " + clause).c_str(), values, [&](const Database::Row& row) {
    rows.push_back({row.getColumn(0).getString(), row.getColumn(1).getString(), row.getColumn(2).getString()});
  });
  std::vector<Record> records;
  for (const auto& [job_id, text, out] : rows) {
    records.push_back(readable(job_id, text));
    if (!out.empty()) records.back().job.out = out;
  }
  return records;
}

// Its values are those of a JobFilter.
constexpr const char* kMatching =
    "WHERE (?1 IS NULL OR CASE WHEN json_valid(record) THEN json_extract(record, '$.request.name') END = ?1) "
    "AND (?2 IS NULL OR state = ?2) AND (?3 IS NULL OR job_id IN (SELECT job_id FROM queue WHERE sweep = ?3))";

std::optional<std::string> state_name(const JobFilter& filter) {
  return filter.state ? std::optional(std::string(to_string(*filter.state))) : std::nullopt;
}

Record stored_job(Database& store, const std::string& job_id) {
  std::vector<Record> found = select(store, "WHERE job_id = ?", {job_id});
  if (found.empty()) fail(ErrorKind::not_found, "job_not_found", "There is no job {job_id:.80}.", job_id);
  return std::move(found.front());
}

std::vector<Record> stored_live_jobs(Database& store) {
  return select(store, "WHERE state IN ('starting', 'running')");
}

Record judged(Database& store, Record record) {
  if (!is_abandoned(record.job)) return record;
  try {
    // It may have ended, or been resumed, since it was read.
    return update_job(store, record.job.job_id, [](Record& fresh) {
      if (is_abandoned(fresh.job)) mark_abandoned(fresh);
    });
  } catch (const Error&) {
    // The job has ended even if the store cannot record that, as in a home that is full or read-only.
    mark_abandoned(record);
    return record;
  }
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

Record find_job(Database& store, const std::string& job_id) { return judged(store, stored_job(store, job_id)); }

std::vector<Record> list_jobs(Database& store, const JobFilter& filter, int64_t limit, int64_t offset) {
  if (filter.state) live_jobs(store);  // A job whose worker is gone must first get its true state.
  std::vector<Record> records = select(store, std::string(kMatching) + " ORDER BY serial DESC LIMIT ?4 OFFSET ?5",
                                       {filter.name, state_name(filter), filter.sweep, limit, offset});
  for (Record& record : records) record = judged(store, std::move(record));
  return records;
}

int64_t count_jobs(Database& store, const JobFilter& filter) {
  // With no condition, SQLite counts an index's entries and does not read the records.
  if (!filter.name && !filter.state && !filter.sweep) return store.number("SELECT count(*) FROM jobs");
  if (filter.state) live_jobs(store);
  return store.number((std::string("SELECT count(*) FROM jobs ") + kMatching).c_str(),
                      {filter.name, state_name(filter), filter.sweep});
}

std::vector<Record> live_jobs(Database& store) {
  std::vector<Record> records = stored_live_jobs(store);
  for (Record& record : records) record = judged(store, std::move(record));
  std::erase_if(records, [](const Record& record) { return record.job.ended(); });
  return records;
}

std::vector<Record> unfinished_jobs(Database& store) { return select(store, "WHERE state != 'completed'"); }

std::optional<std::string> job_needing(Database& store, const std::string& id) {
  for (const Record& record : select(store, "WHERE state != 'completed' AND instr(record, ?) > 0", {id})) {
    const bool needs =
        record.dataset_id == id || record.job.request.validation_dataset == id || record.base_model == id;
    if (needs && !record.job.damaged) return record.job.job_id;
  }
  return entry_needing(store, id);
}

void require_unneeded(Database& store, const std::string& id) {
  if (const std::optional<std::string> entry_id = entry_needing(store, id)) {
    fail(ErrorKind::conflict, "needed_by_entry", "{entry_id} waits in the queue, and needs {id}. Remove it first.",
         *entry_id, id);
  }
  if (const std::optional<std::string> job_id = job_needing(store, id)) {
    fail(ErrorKind::conflict, "still_needed", "{job_id} still needs {id}. Let that job complete, or delete it first.",
         *job_id, id);
  }
}

std::vector<int64_t> count_jobs(Database& store) {
  live_jobs(store);
  std::vector<int64_t> counts;
  for (int state = 0; state <= static_cast<int>(JobState::interrupted); ++state) {
    const std::string name(to_string(static_cast<JobState>(state)));
    counts.push_back(store.number("SELECT count(*) FROM jobs WHERE state = ?", {name}));
  }
  return counts;
}

void insert_job(Database& store, const Record& record) {
  store.run("INSERT INTO jobs (job_id, state, out, record) VALUES (?, ?, ?, ?)",
            {record.job.job_id, std::string(to_string(record.job.state)), record.job.out, serialize(record)});
  save_record_copy(record);
}

Record update_job(Database& store, const std::string& job_id, const std::function<void(Record&)>& change) {
  Record record;
  store.transaction([&] {
    record = stored_job(store, job_id);
    require_undamaged(record.job);
    const JobState before = record.job.state;
    change(record);
    store.run("UPDATE jobs SET state = ?, record = ? WHERE job_id = ?",
              {std::string(to_string(record.job.state)), serialize(record), job_id});
    if (record.job.ended() || record.job.state != before) save_record_copy(record);
  });
  return record;
}

void require_undamaged(const Job& job) {
  if (job.damaged) throw Error(ErrorKind::damaged, Message{job.error->code, job.error->message, job.error->arguments});
}

void mark_ended(Job& job, JobState state) {
  job.state = state;
  job.ended_at = now();
  job.phase.reset();
  job.seconds_left.reset();
  job.worker_pid.reset();
  job.cancel_requested = false;
}

void require_resumable(const Job& job) {
  if (job.resumable()) return;
  if (!job.ended() && job.host != host_name()) {
    fail(ErrorKind::conflict, "job_live_elsewhere",
         "{job_id} is {state} on {host}. If its worker there is gone, `spikefit jobs cancel {job_id} --force` gives it "
         "up, and it can then be resumed.",
         job.job_id, to_string(job.state), job.host);
  }
  fail(ErrorKind::conflict, "job_not_resumable",
       "{job_id} is {state}; only a cancelled, interrupted or failed job can be resumed.", job.job_id,
       to_string(job.state));
}

Record cancel_job(Database& store, const std::string& job_id, bool force) {
  find_job(store, job_id);
  return update_job(store, job_id, [&](Record& record) {
    Job& job = record.job;
    if (job.ended())
      fail(ErrorKind::conflict, "job_already_ended", "{job_id} has already ended as {state}.", job_id,
           to_string(job.state));
    job.cancel_requested = true;
    record.stop_now |= force;
    if (force && !is_job_locked(job_id)) mark_abandoned(record);
  });
}

void delete_job(Database& store, const std::string& job_id) {
  const auto require_ended = [&] {
    const Job job = find_job(store, job_id).job;
    if (job.ended() && !(job.damaged && is_job_locked(job_id))) return;
    fail(ErrorKind::conflict, "job_is_live", "{job_id} has not ended. Cancel it first.", job_id);
  };
  // An id in a damaged store must not name a path outside the job's own folder.
  const auto remove_files = [&] {
    if (!is_job_id(job_id)) return;
    remove_tree(job_folder(job_id));
    // A worker may have been killed between saving a model and listing it.
    std::vector<fs::path> models = best_models(model_folder(model_id_of(job_id)));
    models.push_back(model_folder(model_id_of(job_id)));
    for (const fs::path& model : models) {
      if (!is_model_or_job(store, model.filename())) remove_tree(model);
    }
  };
  const auto remove_row = [&](bool files_first) {
    store.transaction([&] {
      require_ended();
      if (entry_needing(store, job_id)) require_unneeded(store, job_id);
      if (files_first) remove_files();
      store.run("DELETE FROM jobs WHERE job_id = ?", {job_id});
      store.run("DELETE FROM queue WHERE job_id = ?", {job_id});
      store.run("DELETE FROM layers WHERE job_id = ?", {job_id});
    });
  };
  try {
    remove_row(false);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disk_full) throw;
    remove_row(true);
  }
  remove_files();
  drop_orphan_metrics(store);
}

}  // namespace spikefit::jobs
