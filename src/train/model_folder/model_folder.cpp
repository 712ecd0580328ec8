#include "train/model_folder/model_folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "train/model_folder/files.h"
#include "train/model_folder/safetensors.h"

namespace spikefit {
namespace {

using namespace model_files;

constexpr int64_t kMaxAttachmentBytes = int64_t{1} << 30;
// Generation takes one thread for this many bytes of weights. With less, a token is too little work to share, and on a
// busy host the threads wait for each other at every layer.
constexpr int64_t kBytesPerGeneratingThread = int64_t{16} << 20;

std::string file_of(const OptimizerSlot& state) { return state.name + ".safetensors"; }

bool is_optimizer_state(std::string_view name) { return name.ends_with(".safetensors") && name != kWeights; }

}  // namespace

ModelDraft::ModelDraft(const Engine& engine, ModelConfig config, const fs::path& folder)
    : path_(folder), config_(std::move(config)), output_(folder), weights_(output_.staging() / kWeights) {
  digests_[kWeights] = write_safetensors(engine, Slot::weights, weights_);
}

void ModelDraft::add_optimizer(const Engine& engine) {
  for (const OptimizerSlot& state : engine.optimizer_slots()) {
    AtomicFile file(output_.staging() / file_of(state));
    digests_[file_of(state)] = write_safetensors(engine, state.slot, file);
    file.commit();
  }
}

void ModelDraft::commit(const Attachments& attachments) {
  weights_.commit();
  const auto add = [&](const std::string& name, const std::string& text) {
    write_file(output_.staging() / name, text);
    digests_[name] = sha256(text);
  };
  add(kConfig, config_text(config_));
  for (const auto& [name, text] : attachments) add(name, text);
  write_file(output_.staging() / kManifestName, manifest_text(digests_));
  output_.commit();
}

void save_model(const Engine& engine, const ModelConfig& config, const Attachments& attachments, const fs::path& folder,
                bool with_optimizer) {
  ModelDraft draft(engine, config, folder);
  if (with_optimizer) draft.add_optimizer(engine);
  draft.commit(attachments);
}

ModelFolder::ModelFolder(fs::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  if (!fs::is_directory(folder_, error))
    fail(ErrorKind::not_found, "model_folder_missing", "There is no model folder {path}.", folder_.string());
  open_files();
  config_ = parse_config(folder_ / kConfig, content(kConfig));

  // Looking a file up fails unless the manifest lists it. A tokenizer that it does not list would go unchecked.
  entry(kWeights);
  if (config_.request.tokenizer != "byte") entry(kTokenizer);
  for (const char* name : {kTokenizer, kTokenizerConfig}) {
    if (fs::exists(folder_ / name, error)) entry(name);
  }
}

void ModelFolder::open_files() {
  const fs::path manifest = folder_ / kManifestName;
  const std::string text = read_whole(*open_regular(manifest, manifest), manifest, kMaxJsonBytes);
  for (const auto& [name, digest] : parse_manifest(manifest, text)) {
    entries_[name] = {digest, open_regular(folder_ / name, folder_ / name)};
  }
}

const ModelFolder::Entry& ModelFolder::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found != entries_.end()) return found->second;
  fail(ErrorKind::damaged, "model_file_unlisted", "{path} is not listed in {manifest}.", (folder_ / name).string(),
       kManifestName);
}

void ModelFolder::check_digest(const std::string& name, const std::string& found) const {
  if (found == entry(name).digest) return;
  fail(ErrorKind::damaged, "model_digest_differs",
       "{path} is damaged: its SHA-256 digest is not the one in {manifest}.", (folder_ / name).string(), kManifestName);
}

std::string ModelFolder::content(const std::string& name) const {
  std::string text =
      read_whole(*entry(name).file, folder_ / name, name == kConfig ? int64_t{kMaxJsonBytes} : kMaxAttachmentBytes);
  check_digest(name, sha256(text));
  return text;
}

void ModelFolder::stream(const std::string& name, const std::function<void(std::string_view)>& take) const {
  constexpr int64_t kPiece = int64_t{1} << 18;
  const InputFile& file = *entry(name).file;
  Sha256 digest;
  std::string piece;
  for (int64_t offset = 0, size = file.size(); offset < size; offset += kPiece) {
    piece.resize(std::min(kPiece, size - offset));
    file.read_at(offset, piece.data(), piece.size());
    digest.add(piece);
    take(piece);
  }
  check_digest(name, digest.finish());
}

std::vector<std::string> ModelFolder::file_names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (!is_optimizer_state(name)) names.push_back(name);
  }
  names.emplace_back(kManifestName);
  return names;
}

Attachments ModelFolder::attachments() const {
  Attachments found;
  for (const auto& [name, entry] : entries_) {
    if (name != kConfig && !name.ends_with(".safetensors")) found[name] = content(name);
  }
  return found;
}

void ModelFolder::verify() const {
  for (const auto& [name, entry] : entries_) {
    if (!is_optimizer_state(name)) stream(name, [](std::string_view) {});
  }
}

Spec ModelFolder::spec(Purpose purpose, Device device, int64_t seq_len, int threads) const {
  Request request = config_.request;
  // About as many tokens at a time as it was trained on, so that longer windows do not multiply the memory.
  const int64_t slice = request.micro_batch_size.value_or(request.batch_size);
  const int64_t windows = std::clamp<int64_t>(slice * request.seq_len / seq_len, 1, slice);
  request.micro_batch_size = request.batch_size = purpose == Purpose::generation ? 1 : windows;
  request.seq_len = seq_len;
  request.eval_tokens = std::max(request.eval_tokens, seq_len);
  request.device = device;
  if (purpose == Purpose::generation) {
    const int64_t weights = entry(kWeights).file->size();
    threads = static_cast<int>(std::clamp<int64_t>(weights / kBytesPerGeneratingThread, 1, threads));
  }
  return {.request = request, .vocab_size = config_.vocab_size, .purpose = purpose, .threads = threads};
}

void ModelFolder::load(const std::string& name, Slot slot, Engine& engine) const {
  check_digest(name, read_safetensors(*entry(name).file, slot, engine));
}

void ModelFolder::load_weights(Engine& engine) const { load(kWeights, Slot::weights, engine); }

void ModelFolder::load_optimizer(Engine& engine) const {
  for (const OptimizerSlot& state : engine.optimizer_slots()) load(file_of(state), state.slot, engine);
}

void ModelFolder::copy_to(const fs::path& folder) const {
  AtomicFolder output(folder);
  std::map<std::string, std::string> digests;
  for (const auto& [name, entry] : entries_) {
    if (is_optimizer_state(name)) continue;
    AtomicFile file(output.staging() / name);
    stream(name, [&](std::string_view piece) { file.write(piece); });
    file.commit();
    digests[name] = entry.digest;
  }
  write_file(output.staging() / kManifestName, manifest_text(digests));
  output.commit();
}

}  // namespace spikefit
