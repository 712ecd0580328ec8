#include "jobs/store/storage.h"

#include <set>

#include "jobs/home.h"
#include "jobs/locks.h"
#include "jobs/queue/entries.h"
#include "jobs/store/metrics.h"
#include "jobs/store/models.h"
#include "jobs/store/schema.h"
#include "jobs/store/store.h"
#include "text/datasets/token_file.h"
#include "text/store.h"
#include "train/checkpoints.h"

namespace spikefit::jobs {
namespace {

using Ids = std::set<std::string>;

void add_texts(Ids& datasets, const Request& request) {
  for (const auto& id : {request.dataset, request.validation_dataset}) {
    if (id) datasets.insert(*id);
  }
}

// Version 1 made no model of a job's best weights, so one of its checkpoints may be all that there is of them.
std::optional<fs::path> unpublished_best(const Job& job) {
  if (job.best_step || !job.validation_loss) return {};
  const std::optional<fs::path> best = lowest_validation_loss(list_checkpoints(checkpoints_folder(job.job_id)));
  return best && ModelFolder(*best).config().validation_loss < job.validation_loss ? best : std::nullopt;
}

class Cleaner {
 public:
  Cleaner(Database& store, bool dry_run) : store_(store), result_{.dry_run = dry_run} {}

  Cleanup run() {
    for (const std::string& job_id : store_.texts("SELECT job_id FROM jobs WHERE state = 'completed'")) {
      clean_completed(job_id);
    }
    const Descriptor alone = try_lock_home();
    result_.busy = !alone;
    if (result_.busy) return result_;
    live_jobs(store_);
    unfinished_ = unfinished_jobs(store_);
    clean_leftovers();
    clean_text();
    if (!result_.dry_run) drop_orphan_metrics(store_);
    return result_;
  }

 private:
  void remove(const fs::path& path, int64_t& total) {
    std::error_code ignored;
    if (!fs::exists(path, ignored)) return;
    total += result_.dry_run ? tree_bytes(path) : remove_tree(path);
    note(path);
  }

  void note(const fs::path& path) { result_.paths.push_back(path.lexically_relative(home_path())); }

  void clean_completed(const std::string& job_id) {
    const fs::path checkpoints = checkpoints_folder(job_id);
    if (!is_job_id(job_id) || (!fs::exists(checkpoints) && !fs::exists(base_folder(job_id)))) return;
    Job job;
    try {
      job = find_job(store_, job_id).job;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) throw;
    }
    if (job.state != JobState::completed) return;  // It is damaged, or was deleted meanwhile.
    remove(base_folder(job_id), result_.checkpoint_bytes);
    const std::optional<fs::path> best = unpublished_best(job);
    if (!best) return remove(checkpoints, result_.checkpoint_bytes);
    for (const fs::path& path : entries_of(checkpoints)) {
      if (path != *best) remove(path, result_.checkpoint_bytes);
    }
  }

  void remove_partials(const std::vector<fs::path>& paths) {
    for (const fs::path& path : paths) {
      if (is_partial(path)) remove(path, result_.leftover_bytes);
    }
  }

  void clean_leftovers() {
    // The models are listed before asking whether any job is live, as a live one may be writing its model.
    const std::vector<fs::path> models = entries_of(models_folder());
    if (live_jobs(store_).empty()) remove_partials(models);
    for (const Record& record : unfinished_) {
      const std::string& job_id = record.job.job_id;
      if (!record.job.ended() || !is_job_id(job_id) || !fs::exists(checkpoints_folder(job_id))) continue;
      if (const Descriptor lock = try_lock_job(job_id)) remove_partials(entries_of(checkpoints_folder(job_id)));
    }
    for (const std::string& job_id : job_folder_ids()) {
      // A store that was put back from a backup does not list later jobs, and their checkpoints are all that is left.
      if (is_model_or_job(store_, job_id) || !entries_of(checkpoints_folder(job_id)).empty()) continue;
      remove(job_folder(job_id), result_.leftover_bytes);
    }
  }

  // Any weights in the home can be trained further, by default on the text that they were trained on.
  Ids texts_of_weights() {
    Ids datasets;
    const auto add = [&](const std::optional<fs::path>& folder) {
      try {
        if (folder) add_texts(datasets, ModelFolder(*folder).config().request);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): weights that cannot be read cannot be trained further.
      }
    };
    for (const ModelSummary& model : list_models(store_, -1, 0)) add_texts(datasets, model.request);
    for (const std::string& model_id : model_folder_ids()) add(model_folder(model_id));
    for (const std::string& job_id : job_folder_ids()) {
      const bool completed = store_.text("SELECT state FROM jobs WHERE job_id = ?", {job_id}) == "completed";
      if (!completed) add(last_checkpoint(checkpoints_folder(job_id)));
    }
    return datasets;
  }

  bool is_copy(const text::Dataset& dataset) {
    if (dataset.damage) return false;
    // Upgrading the store marks each added dataset of version 1, so those that are still unmarked are copies.
    return dataset.origin == text::Origin::copied ||
           (dataset.origin == text::Origin::unknown && store_.version() == kStoreVersion);
  }

  void clean_text() {
    Ids being_read;
    Ids tokenizers;
    std::vector<Record> readers = waiting_records(store_);
    readers.insert(readers.end(), unfinished_.begin(), unfinished_.end());
    for (const Record& record : readers) {
      being_read.insert(record.dataset_id);
      add_texts(being_read, record.job.request);
      tokenizers.insert(record.tokenizer_digest);
    }
    Ids kept = texts_of_weights();
    kept.insert(being_read.begin(), being_read.end());
    const std::vector<text::Dataset> datasets = text::list_datasets(home_path());
    for (const text::Dataset& dataset : datasets) {
      if (!is_copy(dataset) || kept.contains(dataset.id)) kept.insert({dataset.id, dataset.reading.validation_id});
    }

    const std::vector<fs::path> caches = text::unused_caches(home_path(), being_read, tokenizers);
    std::set<fs::path> gone;
    for (const text::Dataset& dataset : datasets) {
      if (kept.contains(dataset.id)) continue;
      const fs::path& folder = *gone.insert(text::datasets_folder(home_path()) / dataset.id).first;
      result_.text_bytes += result_.dry_run ? tree_bytes(folder) : text::delete_dataset(home_path(), dataset.id);
      note(folder);
    }
    for (const fs::path& path : caches) {
      if (!gone.contains(path.parent_path())) remove(path, result_.text_bytes);
    }
    if (result_.dry_run || gone.empty()) return;
    // The few bytes that say which files gave those datasets.
    for (const fs::path& path : text::unused_caches(home_path(), being_read, tokenizers)) remove_tree(path);
  }

  Database& store_;
  Cleanup result_;
  std::vector<Record> unfinished_;
};

}  // namespace

void delete_dataset(Database& store, const std::string& dataset_id) {
  store.transaction([&] {
    require_unneeded(store, dataset_id);
    text::delete_dataset(home_path(), dataset_id);
  });
}

Cleanup clean(Database& store, bool dry_run) {
  return store.is_on_disk() ? Cleaner(store, dry_run).run() : Cleanup{.dry_run = dry_run};
}

}  // namespace spikefit::jobs
