#include "train/model_folder/model_folder.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "request/request.h"
#include "train/model_folder/safetensors.h"

namespace spikefit {
namespace {

constexpr int64_t kFormatVersion = 2;
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kConfig = "config.json";
constexpr const char* kTokenizer = "tokenizer.json";
constexpr const char* kTokenizerConfig = "tokenizer_config.json";
constexpr size_t kMaxFiles = 32;
constexpr int64_t kMaxAttachmentBytes = int64_t{1} << 30;
// Generation takes one thread for this many bytes of weights. With less, a token is too little work to share, and on a
// busy host the threads wait for each other at every layer.
constexpr int64_t kBytesPerGeneratingThread = int64_t{16} << 20;
constexpr int64_t kMaxSteps = int64_t{1} << 44;
constexpr int64_t kMaxWindows = int64_t{1} << 60;
constexpr int64_t kMaxVocabulary = std::numeric_limits<int32_t>::max();

std::string file_of(const OptimizerSlot& state) { return state.name + ".safetensors"; }

bool is_optimizer_state(std::string_view name) { return name.ends_with(".safetensors") && name != kWeights; }

bool is_plain_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  return !name.empty() && name.size() <= 100 && name[0] != '.' && std::ranges::all_of(name, allowed);
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

std::string config_text(const ModelConfig& config) {
  const Json json = {{"format_version", kFormatVersion},
                     {"vocab_size", config.vocab_size},
                     {"parent_model", or_null(config.parent_model)},
                     {"step", config.step},
                     {"windows_read", config.windows_read},
                     {"train_loss", or_null(config.train_loss)},
                     {"validation_loss", or_null(config.validation_loss)},
                     {"request", to_json(config.request)}};
  return dump_json(json, 2) + "\n";
}

void write_manifest(const fs::path& folder, const std::map<std::string, std::string>& digests) {
  const Json json = {{"format_version", kFormatVersion}, {"algorithm", "sha256"}, {"files", digests}};
  write_file(folder / kManifestName, dump_json(json, 2) + "\n");
}

// A versioned JSON file of the folder, whose faults are reported under its name.
class Document {
 public:
  Document(fs::path path, std::string_view text)
      : path_(std::move(path)), json_(parse_json(text, path_.string(), ErrorKind::damaged)) {
    if (!json_.is_object()) refuse(message("not_json_object", "it is not a JSON object."));
    version_ = integer("format_version", 1, std::numeric_limits<int64_t>::max());
    check_format_version(version_, kFormatVersion, path_);
  }

  int64_t version() const { return version_; }

  [[noreturn]] void refuse(const Message& cause) const {
    fail(ErrorKind::damaged, "model_file_damaged", "{path} is damaged: {cause}", path_.string(), cause);
  }

  int64_t integer(const char* key, int64_t least, int64_t most) const {
    const Json value = json_.value(key, Json());
    require(key, value.is_number_integer() && value.get<int64_t>() >= least && value.get<int64_t>() <= most);
    return value;
  }

  Json object(const char* key) const {
    Json value = json_.value(key, Json());
    require(key, value.is_object());
    return value;
  }

  template <typename T>
  std::optional<T> optional(const char* key) const {
    const Json value = json_.value(key, Json());
    if (value.is_null()) return std::nullopt;
    require(key, std::is_same_v<T, double> ? value.is_number() : value.is_string());
    return value.get<T>();
  }

 private:
  void require(const char* key, bool holds) const {
    if (!holds) refuse(message("model_key_invalid", "it has no valid {key}.", key));
  }

  fs::path path_;
  Json json_;
  int64_t version_ = 0;
};

ModelConfig parse_config(const Document& document) {
  ModelConfig config{.vocab_size = document.integer("vocab_size", 1, kMaxVocabulary),
                     .parent_model = document.optional<std::string>("parent_model"),
                     .step = document.integer("step", 0, kMaxSteps),
                     .train_loss = document.optional<double>("train_loss"),
                     .validation_loss = document.optional<double>("validation_loss")};
  try {
    config.request = request_from_json(document.object("request"));
  } catch (const InvalidRequest& error) {
    document.refuse(error.message());
  }
  config.windows_read = document.version() == 1 ? config.step * config.request.batch_size
                                                : document.integer("windows_read", 0, kMaxWindows);
  return config;
}

// Opening a pipe would wait for ever, so the kind of file is looked at first.
std::shared_ptr<const InputFile> open_regular(const fs::path& path) {
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  if (type == fs::file_type::not_found)
    fail(ErrorKind::damaged, "model_file_missing", "{path} is missing.", path.string());
  if (!error && type != fs::file_type::regular)
    fail(ErrorKind::damaged, "model_file_not_regular", "{path} is not a file.", path.string());
  return std::make_shared<const InputFile>(path);
}

std::string read_whole(const InputFile& file, int64_t limit) {
  const int64_t size = file.size();
  if (size > limit)
    fail(ErrorKind::damaged, "model_file_too_large", "{path} is over the limit of {limit} bytes.", file.path().string(),
         limit);
  std::string text(size, '\0');
  file.read_at(0, text.data(), text.size());
  return text;
}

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
  write_manifest(output_.staging(), digests_);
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
  config_ = parse_config(Document(folder_ / kConfig, content(kConfig)));

  // Looking a file up fails unless the manifest lists it. A tokenizer that it does not list would go unchecked.
  entry(kWeights);
  if (config_.request.tokenizer != "byte") entry(kTokenizer);
  for (const char* name : {kTokenizer, kTokenizerConfig}) {
    if (fs::exists(folder_ / name, error)) entry(name);
  }
}

void ModelFolder::open_files() {
  const Document manifest(folder_ / kManifestName, read_whole(*open_regular(folder_ / kManifestName), kMaxJsonBytes));
  const Json files = manifest.object("files");
  if (files.size() > kMaxFiles)
    manifest.refuse(message("manifest_too_long", "it lists over {limit} files.", kMaxFiles));
  for (const auto& [name, digest] : files.items()) {
    if (!is_plain_name(name) || name == kManifestName || !digest.is_string()) {
      manifest.refuse(message("manifest_entry_invalid",
                              "its entry {name:.60} is not a file of the folder and its digest.", dump_json(name)));
    }
    entries_[name] = {digest.get<std::string>(), open_regular(folder_ / name)};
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
  std::string text = read_whole(*entry(name).file, name == kConfig ? int64_t{kMaxJsonBytes} : kMaxAttachmentBytes);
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
  write_manifest(output.staging(), digests);
  output.commit();
}

}  // namespace spikefit
