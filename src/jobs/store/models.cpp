#include "jobs/store/models.h"

#include <SQLiteCpp/Column.h>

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

Json summary_in(const std::string& text) { return parse_json(text, "A stored model's summary", ErrorKind::damaged); }

bool is_model(Database& store, const std::string& id) {
  return store.number("SELECT count(*) FROM models WHERE model_id = ?", {id}) > 0;
}

// A live job may delete a checkpoint between its being listed and opened.
ModelFolder open_last_checkpoint(const Job& job) {
  const fs::path folder = checkpoints_folder(job.job_id);
  for (int attempt = 1;; ++attempt) {
    const std::optional<fs::path> last = last_checkpoint(folder);
    if (!last) fail_uncoded(ErrorKind::not_found, "{} has no model and no checkpoint.", job.job_id);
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

void register_model(Database& store, const Record& record, const ModelFolder& model) {
  const ModelConfig& config = model.config();
  const std::string model_id = model_id_of(record.job.job_id);
  const ModelSummary summary{.model_id = model_id,
                             .job_id = record.job.job_id,
                             .name = config.request.name,
                             .request = config.request,
                             .parameters = footprint(model.spec(Purpose::generation, Device::cpu, 2, 1)).parameters,
                             .vocab_size = config.vocab_size,
                             .steps = config.step,
                             .train_loss = config.train_loss,
                             .validation_loss = config.validation_loss,
                             .base_model_id = config.parent_model,
                             .bytes = tree_bytes(model.path()),
                             .created_at = now()};
  store.run("INSERT OR IGNORE INTO models (model_id, summary) VALUES (?, ?)",
            {model_id, dump_json(wire::write(summary))});
}

Json find_model(Database& store, const std::string& model_id) {
  const auto summary = store.text("SELECT summary FROM models WHERE model_id = ?", {model_id});
  if (!summary) fail_uncoded(ErrorKind::not_found, "There is no model {:.80}.", model_id);
  return summary_in(*summary);
}

Json list_models(Database& store, int64_t limit, int64_t offset) {
  std::vector<std::string> summaries;
  store.run("SELECT summary FROM models ORDER BY serial DESC LIMIT ? OFFSET ?", {limit, offset},
            [&](const Database::Row& row) { summaries.push_back(row.getColumn(0).getString()); });
  Json models = Json::array();
  for (const std::string& summary : summaries) models.push_back(summary_in(summary));
  return models;
}

int64_t count_models(Database& store) { return store.number("SELECT count(*) FROM models"); }

void delete_model(Database& store, const std::string& model_id) {
  store.transaction([&] {
    const std::string job_id = find_model(store, model_id).at("job_id");
    require_unneeded(store, "base_model", model_id);
    store.run("DELETE FROM models WHERE model_id = ?", {model_id});
    if (!is_model_or_job(store, job_id)) return;
    if (!find_job(store, job_id).job.ended())
      fail_uncoded(ErrorKind::conflict, "{} is still saving {}.", job_id, model_id);
    update_job(store, job_id, [](Record& record) { record.job.model_id.reset(); });
  });
  remove_tree(model_folder(model_id));
}

bool is_model_or_job(Database& store, const std::string& id) {
  return is_model(store, id) || store.number("SELECT count(*) FROM jobs WHERE job_id = ?", {id}) > 0;
}

StoredModel open_model(Database& store, const std::string& id) {
  if (is_model(store, id)) return {ModelFolder(model_folder(id)), id};
  if (!is_model_or_job(store, id)) fail_uncoded(ErrorKind::not_found, "There is no model or job {:.80}.", id);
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
    throw InvalidRequest("base_model_id", error.what());
  }
}

void require_same_structure(const Request& request, const Request& base) { inherit(spikefit::to_json(request), base); }

text::Tokenizer tokenizer_of(const ModelFolder& model) {
  // Reading the attachments checks their digests. A file that the manifest does not list is not the model's.
  const bool has_file = model.attachments().contains("tokenizer.json");
  text::Tokenizer tokenizer = has_file ? text::Tokenizer::in_folder(model.path()) : text::Tokenizer();
  if (tokenizer.vocab_size() != model.config().vocab_size) {
    fail_uncoded(ErrorKind::damaged, "{} has {} tokens in config.json, but its tokenizer has {}.",
                 model.path().string(), model.config().vocab_size, tokenizer.vocab_size());
  }
  return tokenizer;
}

}  // namespace spikefit::jobs
