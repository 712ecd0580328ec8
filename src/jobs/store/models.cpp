#include "jobs/store/models.h"

#include <SQLiteCpp/Column.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "jobs/home.h"
#include "jobs/store/job_json.h"
#include "jobs/store/store.h"
#include "request/request.h"
#include "train/checkpoints.h"

namespace spikefit::jobs {
namespace {

constexpr int kOpenAttempts = 20;

std::string job_id_of(const std::string& model_id) {
  const size_t digits = std::string_view("model").size();
  return "job" + model_id.substr(digits, model_id.find('-', digits + 1) - digits);
}

// A damaged entry is made again from the model's folder.
ModelSummary summary_in(const std::string& model_id, const std::string& text) {
  try {
    auto summary = wire::read<ModelSummary>(parse_json(text, model_id, ErrorKind::damaged));
    if (summary.model_id == model_id && !summary.damaged) return summary;
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): the folder is read instead.
  } catch (const Error&) {            // NOLINT(bugprone-empty-catch)
  }
  return summary_from_folder(model_id);
}

void measure_folder(const fs::path& folder, ModelSummary& summary) {
  summary.bytes = tree_bytes(folder);
  if (struct stat status{}; ::stat(folder.c_str(), &status) == 0) summary.created_at = status.st_mtime;
}

bool is_model(Database& store, const std::string& id) {
  return store.number("SELECT count(*) FROM models WHERE model_id = ?", {id}) > 0;
}

// A live job may delete a checkpoint between its being listed and opened.
ModelFolder open_last_checkpoint(const Job& job) {
  const fs::path folder = checkpoints_folder(job.job_id);
  for (int attempt = 1;; ++attempt) {
    const std::optional<fs::path> last = last_checkpoint(folder);
    if (!last) fail(ErrorKind::not_found, "job_has_no_weights", "{job_id} has no model and no checkpoint.", job.job_id);
    try {
      return ModelFolder(*last);
    } catch (const Error&) {
      if (attempt == kOpenAttempts || last_checkpoint(folder) == last) throw;
    }
  }
}

}  // namespace

std::string model_id_of(const std::string& job_id) { return "model" + job_id.substr(job_id.find('-')); }

fs::path model_folder(const std::string& model_id) { return models_folder() / model_id; }

ModelSummary summary_of(const ModelFolder& model) {
  const ModelConfig& config = model.config();
  ModelSummary summary{.name = config.request.name,
                       .request = config.request,
                       .parameters = footprint(model.spec(Purpose::generation, Device::cpu, 2, 1)).parameters,
                       .vocab_size = config.vocab_size,
                       .steps = config.step,
                       .train_loss = config.train_loss,
                       .validation_loss = config.validation_loss,
                       .base_model_id = config.parent_model};
  measure_folder(model.path(), summary);
  return summary;
}

ModelSummary summary_from_folder(const std::string& model_id) {
  ModelSummary summary{.model_id = model_id, .damaged = true};
  if (!is_model_id(model_id)) return summary;
  try {
    summary = summary_of(ModelFolder(model_folder(model_id)));
    summary.model_id = model_id;
  } catch (const Error&) {  // Using the model names the file at fault.
    measure_folder(model_folder(model_id), summary);
  }
  if (!is_imported_model_id(model_id)) summary.job_id = job_id_of(model_id);
  return summary;
}

void register_model(Database& store, const ModelSummary& model) {
  store.run("INSERT OR IGNORE INTO models (model_id, summary) VALUES (?, ?)",
            {model.model_id, dump_json(wire::write(model))});
}

void unregister_model(Database& store, const std::string& model_id) {
  store.run("DELETE FROM models WHERE model_id = ?", {model_id});
}

ModelSummary find_model(Database& store, const std::string& model_id) {
  const auto summary = store.text("SELECT summary FROM models WHERE model_id = ?", {model_id});
  if (!summary) fail(ErrorKind::not_found, "model_not_found", "There is no model {model_id:.80}.", model_id);
  return summary_in(model_id, *summary);
}

std::vector<ModelSummary> list_models(Database& store, int64_t limit, int64_t offset) {
  std::vector<std::pair<std::string, std::string>> rows;
  store.run(
      "SELECT model_id, summary FROM models ORDER BY serial DESC LIMIT ? OFFSET ?", {limit, offset},
      [&](const Database::Row& row) { rows.emplace_back(row.getColumn(0).getString(), row.getColumn(1).getString()); });
  std::vector<ModelSummary> models;
  models.reserve(rows.size());
  for (const auto& [model_id, text] : rows) models.push_back(summary_in(model_id, text));
  return models;
}

int64_t count_models(Database& store) { return store.number("SELECT count(*) FROM models"); }

void delete_model(Database& store, const std::string& model_id) {
  store.transaction([&] {
    const std::string job_id = find_model(store, model_id).job_id.value_or("");
    require_unneeded(store, model_id);
    unregister_model(store, model_id);
    if (!is_model_or_job(store, job_id)) return;
    const Job job = find_job(store, job_id).job;
    if (!job.ended()) {
      fail(ErrorKind::conflict, "model_of_live_job", "{model_id} belongs to {job_id}, which has not ended.", model_id,
           job_id);
    }
    if (job.damaged) return;
    update_job(store, job_id, [&](Record& record) {
      if (record.job.model_id == model_id) record.job.model_id.reset();
      if (record.job.best_model_id == model_id) record.job.best_model_id.reset();
    });
  });
  if (is_model_id(model_id)) remove_tree(model_folder(model_id));
}

bool is_model_or_job(Database& store, const std::string& id) {
  return is_model(store, id) || store.number("SELECT count(*) FROM jobs WHERE job_id = ?", {id}) > 0;
}

StoredModel open_model(Database& store, const std::string& id) {
  if (is_model(store, id)) return {ModelFolder(model_folder(id)), id};
  if (!is_model_or_job(store, id))
    fail(ErrorKind::not_found, "model_or_job_not_found", "There is no model or job {id:.80}.", id);
  const Job job = find_job(store, id).job;
  if (job.model_id) return {ModelFolder(model_folder(*job.model_id)), job.model_id};
  return {open_last_checkpoint(job), {}};
}

StoredModel open_base(const std::string& id) {
  Database store;
  try {
    return open_model(store, id);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
    throw InvalidRequest("base_model_id", error.message());
  }
}

void require_same_structure(const Request& request, const Request& base) { inherit(spikefit::to_json(request), base); }

text::Tokenizer tokenizer_of(const ModelFolder& model) {
  // Reading the attachments checks their digests. A file that the manifest does not list is not the model's.
  const bool has_file = model.attachments().contains("tokenizer.json");
  text::Tokenizer tokenizer = has_file ? text::Tokenizer::in_folder(model.path()) : text::Tokenizer();
  if (tokenizer.vocab_size() != model.config().vocab_size) {
    fail(ErrorKind::damaged, "vocabulary_differs",
         "{path} has {vocab_size} tokens in config.json, but its tokenizer has {found}.", model.path().string(),
         model.config().vocab_size, tokenizer.vocab_size());
  }
  return tokenizer;
}

}  // namespace spikefit::jobs
