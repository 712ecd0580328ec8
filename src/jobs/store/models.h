#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/store/database.h"
#include "jobs/store/job_json.h"
#include "jobs/store/record.h"
#include "text/tokenizers/tokenizer.h"
#include "train/model_folder/model_folder.h"

// The registry of finished models.
namespace spikefit::jobs {

std::string model_id_of(const std::string& job_id);
fs::path model_folder(const std::string& model_id);

// What a folder's files say. It has no ids.
ModelSummary summary_of(const ModelFolder& model);
// What the model's own files say. If they cannot be read, the summary is `damaged`.
ModelSummary summary_from_folder(const std::string& model_id);
// Lists a saved model, unless it is listed already.
void register_model(Database& store, const ModelSummary& model);
// Takes it off the list, and leaves its folder.
void unregister_model(Database& store, const std::string& model_id);
// Fails as `not_found`.
ModelSummary find_model(Database& store, const std::string& model_id);
// Newest first. A negative limit is none.
std::vector<ModelSummary> list_models(Database& store, int64_t limit, int64_t offset);
int64_t count_models(Database& store);
// One that an unfinished job started from, or whose own job is live, fails as `conflict`.
void delete_model(Database& store, const std::string& model_id);

struct StoredModel {
  ModelFolder folder;
  std::optional<std::string> model_id;  // Not set for a checkpoint.
};
bool is_model_or_job(Database& store, const std::string& id);
// A model by its id. For a job's id: its model, or else its last checkpoint. Fails as `not_found`.
StoredModel open_model(Database& store, const std::string& id);
// The same for a request's `base_model_id`. Throws InvalidRequest.
StoredModel open_base(const std::string& id);
// Throws InvalidRequest with each field that the base model fixes and the request gives otherwise.
void require_same_structure(const Request& request, const Request& base);

// The model's own tokenizer, whatever its name has come to mean since.
text::Tokenizer tokenizer_of(const ModelFolder& model);

}  // namespace spikefit::jobs
