#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Models that come from, or go to, other people and other programs. spikefit.h includes this.
namespace spikefit {

struct ImportedModel {
  std::string model_id;
  // The files that the folder's manifest does not vouch for. If there are any, the saved losses were dropped.
  std::vector<std::string> changed_files;
};

// Checks a model folder, or a downloaded tar of one, and copies it into the list of models. A folder may have been
// edited. A tar must match its manifest, unless `edited` is true.
ImportedModel import_model(const std::filesystem::path& path, bool edited = false);

enum class ModelFormat {
  spikefit,
  transformers,  // For AutoModelForCausalLM and AutoTokenizer.
};

// Writes a model into a missing or empty folder. `model` is a model id, a job id or a model folder.
void export_model(const std::string& model, const std::filesystem::path& out,
                  ModelFormat format = ModelFormat::spikefit);

}  // namespace spikefit
