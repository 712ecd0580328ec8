#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "model/engine.h"

namespace spikefit {

inline constexpr const char* kManifestName = "artifact_manifest.json";

// What config.json says.
struct ModelConfig {
  Request request;
  int64_t vocab_size = 0;
  std::optional<std::string> parent_model;  // The request's `base_model_id`.
  int64_t step = 0;                         // The steps that these weights have had in their own run.
  std::optional<double> train_loss;
  std::optional<double> validation_loss;
  int64_t windows_read = 0;  // How far along the order of windows this run and its bases have come.
};

// Small files to keep beside the weights, as name to content: tokenizer.json, unless the tokenizer is `byte`.
using Attachments = std::map<std::string, std::string>;

// Writes a model folder, which appears whole or not at all and never replaces one that holds files.
// Weights that are not finite fail as `diverged`. `with_optimizer` adds Adam's moments, which makes it a checkpoint.
void save_model(const Engine& engine, const ModelConfig& config, const Attachments& attachments, const fs::path& folder,
                bool with_optimizer = false);

// A model folder whose weights are written, but which has no name yet and has waited for no disk. It is cheap to
// make and to drop.
class ModelDraft {
 public:
  ModelDraft(const Engine& engine, ModelConfig config, const fs::path& folder);

  const fs::path& path() const { return path_; }
  int64_t step() const { return config_.step; }
  void add_optimizer(const Engine& engine);
  void commit(const Attachments& attachments);

 private:
  fs::path path_;
  ModelConfig config_;
  AtomicFolder output_;
  AtomicFile weights_;
  std::map<std::string, std::string> digests_;
};

// A model folder or a checkpoint. Its files stay open, so it can be read even if it is deleted meanwhile.
// Each file is checked against its digest whenever it is read, and fails as `damaged`, by name.
class ModelFolder {
 public:
  // Reads the manifest and config.json only. A missing folder fails as `not_found`.
  explicit ModelFolder(fs::path folder);

  const fs::path& path() const { return folder_; }
  const ModelConfig& config() const { return config_; }
  // The model's own files, the manifest last, without a checkpoint's optimizer state.
  std::vector<std::string> file_names() const;
  Attachments attachments() const;
  // Checks the digests of all the model's own files.
  void verify() const;

  // The spec of an engine that runs this model on windows of `seq_len` tokens, or is fed that many to generate.
  Spec spec(Purpose purpose, Device device, int64_t seq_len, int threads) const;
  // Streams the weights into an engine of the same structure. After a failure, the engine's are of no use.
  void load_weights(Engine& engine) const;
  void load_optimizer(Engine& engine) const;

  // Writes the model's own files as a new folder, under the rules of save_model().
  void copy_to(const fs::path& folder) const;
  // Gives one of its files piece by piece, and checks the digest after the last.
  void stream(const std::string& name, const std::function<void(std::string_view)>& take) const;

 private:
  struct Entry {
    std::string digest;
    std::shared_ptr<const InputFile> file;
  };

  void open_files();
  const Entry& entry(const std::string& name) const;
  std::string content(const std::string& name) const;
  void check_digest(const std::string& name, const std::string& found) const;
  void load(const std::string& name, Slot slot, Engine& engine) const;

  fs::path folder_;
  std::map<std::string, Entry> entries_;
  ModelConfig config_;
};

}  // namespace spikefit
