#include "jobs/store/storage.h"

#include <SQLiteCpp/Column.h>

#include <set>

#include "jobs/home.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"
#include "text/datasets/token_file.h"
#include "text/store.h"

namespace spikefit::jobs {
namespace {

std::set<std::string> ids(Database& store, const char* sql) {
  std::set<std::string> found;
  store.run(sql, {}, [&](const Database::Row& row) { found.insert(row.getColumn(0).getString()); });
  return found;
}

// The home may be a folder that has a `jobs` of the user's own.
bool is_job_id(std::string_view name) {
  return name.size() == 16 && name.starts_with("job-") && text::is_hexadecimal(name.substr(4));
}

int64_t remove_leftovers(Database& store, const std::vector<Record>& unfinished) {
  // Listed before asking whether any job is live, as one that is may be writing its model.
  const std::vector<fs::path> model_folders = text::entries_of(models_folder());
  const bool idle = live_jobs(store).empty();
  const std::set<std::string> jobs = ids(store, "SELECT job_id FROM jobs");

  int64_t bytes = 0;
  for (const Record& record : unfinished) {
    const std::string& job_id = record.job.job_id;
    if (const Descriptor lock = record.job.ended() ? try_lock_job(job_id) : Descriptor()) {
      for (const fs::path& path : text::entries_of(checkpoints_folder(job_id)))
        bytes += is_partial(path) ? remove_tree(path) : 0;
    }
  }
  for (const fs::path& path : text::entries_of(jobs_folder())) {
    const std::string name = path.filename();
    // Checkpoints of a job that the store does not list may be all that is left of it, if the store was lost.
    if (!is_job_id(name) || jobs.contains(name) || !text::entries_of(checkpoints_folder(name)).empty()) continue;
    bytes += remove_tree(path);
  }
  for (const fs::path& path : model_folders) bytes += idle && is_partial(path) ? remove_tree(path) : 0;
  return bytes;
}

int64_t remove_text(Database& store, const std::vector<Record>& unfinished) {
  std::set<std::string> datasets;
  std::set<std::string> tokenizers;
  for (const Record& record : unfinished) {
    datasets.insert(record.dataset_id);
    tokenizers.insert(record.tokenizer_digest);
  }
  const std::set<std::string> kept = ids(store, "SELECT dataset_id FROM kept_datasets");
  int64_t bytes = 0;
  for (const text::Dataset& dataset : text::list_datasets(home_path())) {
    if (!datasets.contains(dataset.id) && !kept.contains(dataset.id)) {
      bytes += text::delete_dataset(home_path(), dataset.id);
    }
  }
  return bytes + text::clean_caches(home_path(), datasets, tokenizers);
}

}  // namespace

void keep_dataset(Database& store, const std::string& dataset_id) {
  store.run("INSERT OR IGNORE INTO kept_datasets VALUES (?)", {dataset_id});
}

void delete_dataset(Database& store, const std::string& dataset_id) {
  store.transaction([&] {
    require_unneeded(store, "dataset_id", dataset_id);
    text::delete_dataset(home_path(), dataset_id);
    store.run("DELETE FROM kept_datasets WHERE dataset_id = ?", {dataset_id});
  });
}

Cleaned clean(Database& store) {
  Cleaned cleaned;
  if (!fs::exists(store.path())) return cleaned;  // Nothing says what is still needed.
  for (const std::string& job_id : ids(store, "SELECT job_id FROM jobs WHERE state = 'completed'")) {
    cleaned.checkpoint_bytes += remove_tree(checkpoints_folder(job_id)) + remove_tree(base_folder(job_id));
  }
  const Descriptor alone = try_lock_home();
  cleaned.busy = !alone;
  if (cleaned.busy) return cleaned;
  live_jobs(store);
  const std::vector<Record> unfinished = unfinished_jobs(store);
  cleaned.leftover_bytes = remove_leftovers(store, unfinished);
  cleaned.text_bytes = remove_text(store, unfinished);
  return cleaned;
}

}  // namespace spikefit::jobs
