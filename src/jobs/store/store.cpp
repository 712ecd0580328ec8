#include "jobs/store/store.h"

#include <SQLiteCpp/Column.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "jobs/home.h"
#include "jobs/locks.h"
#include "jobs/store/metrics.h"
#include "jobs/store/models.h"
#include "train/checkpoints.h"

namespace spikefit::jobs {
namespace {

// `out` has a column of its own because a path need not be UTF-8, which JSON must be.
std::vector<Record> select(Database& store, const std::string& clause, Database::Values values = {}) {
  std::vector<std::pair<std::string, std::string>> rows;
  store.run(("SELECT record, out FROM jobs " + clause).c_str(), values, [&](const Database::Row& row) {
    rows.emplace_back(row.getColumn(0).getString(), row.getColumn(1).getString());
  });
  std::vector<Record> records;
  for (const auto& [text, out] : rows) {
    records.push_back(deserialize(text));
    if (!out.empty()) records.back().job.out = out;
  }
  return records;
}

Record stored_job(Database& store, const std::string& job_id) {
  std::vector<Record> found = select(store, "WHERE job_id = ?", {job_id});
  if (found.empty()) fail_uncoded(ErrorKind::not_found, "There is no job {:.80}.", job_id);
  return std::move(found.front());
}

std::vector<Record> stored_live_jobs(Database& store) {
  return select(store, "WHERE state IN ('starting', 'running')");
}

// What a worker printed is all that is known of a crash. One that was killed prints nothing.
std::optional<Job::Failure> last_words(const std::string& job_id) {
  const InputFile log(worker_log(job_id));
  std::string tail(static_cast<size_t>(std::min<int64_t>(log.size(), 500)), ' ');
  log.read_at(log.size() - std::ssize(tail), tail.data(), tail.size());
  tail.erase(tail.find_last_not_of('\n') + 1);
  if (tail.empty()) return {};
  return Job::Failure{ErrorKind::internal, "The worker ended without a result, after printing: " + tail};
}

void mark_interrupted(Job& job) {
  mark_ended(job, JobState::interrupted);
  remove_tree(spare_space(job.job_id));
  try {
    if (const auto last = last_checkpoint(checkpoints_folder(job.job_id))) {
      job.checkpoint_step = ModelFolder(*last).config().step;
    }
    job.error = last_words(job.job_id);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the job has ended all the same, and resume names the file.
  }
}

bool is_abandoned(const Job& job) { return !job.ended() && job.host == host_name() && !is_job_locked(job.job_id); }

Record judged(Database& store, Record record) {
  if (!is_abandoned(record.job)) return record;
  try {
    // It may have ended, or been resumed, since it was read.
    return update_job(store, record.job.job_id, [](Record& fresh) {
      if (is_abandoned(fresh.job)) mark_interrupted(fresh.job);
    });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disk_full && error.kind() != ErrorKind::not_found) throw;
    mark_interrupted(record.job);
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

std::vector<Record> list_jobs(Database& store, int64_t limit, int64_t offset) {
  std::vector<Record> records = select(store, "ORDER BY serial DESC LIMIT ? OFFSET ?", {limit, offset});
  for (Record& record : records) record = judged(store, std::move(record));
  return records;
}

std::vector<Record> live_jobs(Database& store) {
  std::vector<Record> records = stored_live_jobs(store);
  for (Record& record : records) record = judged(store, std::move(record));
  std::erase_if(records, [](const Record& record) { return record.job.ended(); });
  return records;
}

std::vector<Record> unfinished_jobs(Database& store) { return select(store, "WHERE state != 'completed'"); }

void require_unneeded(Database& store, const std::string& field, const std::string& id) {
  const auto job_id = store.text(
      "SELECT job_id FROM jobs WHERE state != 'completed' AND json_extract(record, ?) = ? LIMIT 1", {"$." + field, id});
  if (job_id)
    fail_uncoded(ErrorKind::conflict, "{} still needs {}. Let that job complete, or delete it first.", *job_id, id);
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
}

Record update_job(Database& store, const std::string& job_id, const std::function<void(Record&)>& change) {
  Record record;
  store.transaction([&] {
    record = stored_job(store, job_id);
    change(record);
    store.run("UPDATE jobs SET state = ?, record = ? WHERE job_id = ?",
              {std::string(to_string(record.job.state)), serialize(record), job_id});
  });
  return record;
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
  fail_uncoded(ErrorKind::conflict, "{} is {}; only a cancelled, interrupted or failed job can be resumed.", job.job_id,
               to_string(job.state));
}

Record cancel_job(Database& store, const std::string& job_id, bool force) {
  find_job(store, job_id);
  return update_job(store, job_id, [&](Record& record) {
    Job& job = record.job;
    if (job.ended()) fail_uncoded(ErrorKind::conflict, "{} has already ended as {}.", job_id, to_string(job.state));
    job.cancel_requested = true;
    record.stop_now |= force;
    if (force && !is_job_locked(job_id)) mark_interrupted(job);
  });
}

void delete_job(Database& store, const std::string& job_id) {
  store.transaction([&] {
    const Job job = find_job(store, job_id).job;
    if (!job.ended()) fail_uncoded(ErrorKind::conflict, "{} is {}. Cancel it first.", job_id, to_string(job.state));
    store.run("DELETE FROM jobs WHERE job_id = ?", {job_id});
    drop_metrics(store, job_id, 0);
    // A worker that was killed between saving its model and listing it.
    if (!is_model_or_job(store, model_id_of(job_id))) remove_tree(model_folder(model_id_of(job_id)));
  });
  remove_tree(job_folder(job_id));
}

}  // namespace spikefit::jobs
