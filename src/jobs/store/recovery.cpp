#include "jobs/store/recovery.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "jobs/home.h"
#include "jobs/store/models.h"
#include "jobs/store/schema.h"
#include "jobs/store/store.h"
#include "text/datasets/dataset.h"
#include "train/checkpoints.h"

namespace spikefit::jobs {
namespace {

fs::path record_copy(const std::string& job_id) { return job_folder(job_id) / "job.json"; }

void recover_jobs(Database& store) {
  std::vector<Record> records;
  for (const std::string& job_id : job_folder_ids()) {
    if (std::optional<Record> record = read_record_copy(job_id)) {
      records.push_back(*std::move(record));
    } else if (last_checkpoint(checkpoints_folder(job_id))) {
      // It shows as damaged, so that its checkpoints can still be used, and deleted.
      store.run("INSERT INTO jobs (job_id, state, record) VALUES (?, 'failed', '')", {job_id});
    }
  }
  std::ranges::stable_sort(records, {}, [](const Record& record) { return record.job.created_at; });
  for (const Record& record : records) insert_job(store, record);
}

void recover_models(Database& store) {
  std::vector<ModelSummary> models;
  for (const std::string& model_id : model_folder_ids()) models.push_back(summary_from_folder(model_id));
  std::ranges::stable_sort(models, {}, &ModelSummary::created_at);
  for (const ModelSummary& model : models) register_model(store, model);
}

}  // namespace

// The copy has the store's format version, since it holds the same record.
void save_record_copy(const Record& record) {
  Json json = Json::parse(serialize(record));
  json["format_version"] = kStoreVersion;
  std::ofstream(record_copy(record.job.job_id)) << dump_json(json);
}

std::optional<Record> read_record_copy(const std::string& job_id) {
  if (!is_job_id(job_id)) return {};
  try {
    const Json json = read_json(record_copy(job_id));
    if (json.is_object() && json.value("format_version", Json()).is_number_integer()) {
      check_format_version(json["format_version"], kStoreVersion, record_copy(job_id));
    }
    return deserialize(job_id, dump_json(json));
  } catch (const Error& error) {
    if (error.message().code == "newer_format") throw;
    return {};
  }
}

bool has_stored_work() { return !job_folder_ids().empty() || !model_folder_ids().empty(); }

void recover(Database& store) {
  recover_jobs(store);
  recover_models(store);
  if (!store.is_on_disk()) return;
  for (const text::Dataset& dataset : text::list_datasets(home_path())) {
    if (dataset.origin == text::Origin::unknown && !dataset.sample) text::mark_added(home_path(), dataset.id);
  }
}

}  // namespace spikefit::jobs
