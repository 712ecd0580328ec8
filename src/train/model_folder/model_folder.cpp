#include "train/model_folder/model_folder.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "request/request.h"
#include "train/model_folder/safetensors.h"

namespace spikefit {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr const char* kManifest = "artifact_manifest.json";
constexpr const char* kConfig = "config.json";
constexpr const char* kTokenizer = "tokenizer.json";
constexpr const char* kTokenizerConfig = "tokenizer_config.json";
constexpr size_t kMaxFiles = 32;
constexpr int64_t kMaxAttachmentBytes = int64_t{1} << 30;
// A token of a smaller model is too little work to share: threads gain nothing, and on a busy host they wait for
// each other at every layer.
constexpr int64_t kBytesPerGeneratingThread = int64_t{16} << 20;
constexpr int64_t kMaxVocabulary = std::numeric_limits<int32_t>::max();

const char* file_of(Slot slot) {
  if (slot == Slot::weights) return "model.safetensors";
  return slot == Slot::first_moment ? "first_moment.safetensors" : "second_moment.safetensors";
}

bool is_optimizer_state(std::string_view name) {
  return name == file_of(Slot::first_moment) || name == file_of(Slot::second_moment);
}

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
                     {"train_loss", or_null(config.train_loss)},
                     {"validation_loss", or_null(config.validation_loss)},
                     {"request", to_json(config.request)}};
  return dump_json(json, 2) + "\n";
}

void write_manifest(const fs::path& folder, const std::map<std::string, std::string>& digests) {
  const Json json = {{"format_version", kFormatVersion}, {"algorithm", "sha256"}, {"files", digests}};
  write_file(folder / kManifest, dump_json(json, 2) + "\n");
}

// A versioned JSON file of the folder, whose faults are reported under its name.
class Document {
 public:
  Document(fs::path path, std::string_view text)
      : path_(std::move(path)), json_(parse_json(text, path_.string(), ErrorKind::damaged)) {
    if (!json_.is_object()) refuse("it is not a JSON object.");
    const int64_t version = integer("format_version", 1, std::numeric_limits<int64_t>::max());
    if (version > kFormatVersion) {
      fail_uncoded(ErrorKind::damaged,
                   "{} has format_version {}, and this spikefit reads up to {}. Use a newer spikefit.", path_.string(),
                   version, kFormatVersion);
    }
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail_uncoded(ErrorKind::damaged, "{} is damaged: {}", path_.string(), cause);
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
    if (!holds) refuse(fmt::format("it has no valid {}.", key));
  }

  fs::path path_;
  Json json_;
};

ModelConfig parse_config(const Document& document) {
  ModelConfig config{.vocab_size = document.integer("vocab_size", 1, kMaxVocabulary),
                     .parent_model = document.optional<std::string>("parent_model"),
                     .step = document.integer("step", 0, std::numeric_limits<int64_t>::max()),
                     .train_loss = document.optional<double>("train_loss"),
                     .validation_loss = document.optional<double>("validation_loss")};
  try {
    config.request = request_from_json(document.object("request"));
  } catch (const InvalidRequest& error) {
    document.refuse(error.what());
  }
  return config;
}

// Opening a pipe would wait for ever, so the kind of file is looked at first.
std::shared_ptr<const InputFile> open_regular(const fs::path& path) {
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  if (type == fs::file_type::not_found) fail_uncoded(ErrorKind::damaged, "{} is missing.", path.string());
  if (!error && type != fs::file_type::regular) fail_uncoded(ErrorKind::damaged, "{} is not a file.", path.string());
  return std::make_shared<const InputFile>(path);
}

std::string read_whole(const InputFile& file, int64_t limit) {
  const int64_t size = file.size();
  if (size > limit) fail_uncoded(ErrorKind::damaged, "{} is over the limit of {} bytes.", file.path().string(), limit);
  std::string text(size, '\0');
  file.read_at(0, text.data(), text.size());
  return text;
}

}  // namespace

void save_model(const Engine& engine, const ModelConfig& config, const Attachments& attachments, const fs::path& folder,
                bool with_optimizer) {
  AtomicFolder output(folder);
  std::map<std::string, std::string> digests;
  for (const Slot slot : {Slot::weights, Slot::first_moment, Slot::second_moment}) {
    if (slot != Slot::weights && !with_optimizer) break;
    digests[file_of(slot)] = write_safetensors(engine, slot, output.staging() / file_of(slot));
  }
  const auto add = [&](const std::string& name, const std::string& text) {
    write_file(output.staging() / name, text);
    digests[name] = sha256(text);
  };
  add(kConfig, config_text(config));
  for (const auto& [name, text] : attachments) add(name, text);
  write_manifest(output.staging(), digests);
  output.commit();
}

ModelFolder::ModelFolder(fs::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  if (!fs::is_directory(folder_, error))
    fail_uncoded(ErrorKind::not_found, "There is no model folder {}.", folder_.string());
  open_files();
  config_ = parse_config(Document(folder_ / kConfig, content(kConfig)));

  // Looking a file up fails unless the manifest lists it. A tokenizer that it does not list would go unchecked.
  entry(file_of(Slot::weights));
  if (config_.request.tokenizer != "byte") entry(kTokenizer);
  for (const char* name : {kTokenizer, kTokenizerConfig}) {
    if (fs::exists(folder_ / name, error)) entry(name);
  }
}

void ModelFolder::open_files() {
  const Document manifest(folder_ / kManifest, read_whole(*open_regular(folder_ / kManifest), kMaxJsonBytes));
  const Json files = manifest.object("files");
  if (files.size() > kMaxFiles) manifest.refuse(fmt::format("it lists over {} files.", kMaxFiles));
  for (const auto& [name, digest] : files.items()) {
    if (!is_plain_name(name) || name == kManifest || !digest.is_string()) {
      manifest.refuse(fmt::format("its entry {:.60} is not a file of the folder and its digest.", dump_json(name)));
    }
    entries_[name] = {digest.get<std::string>(), open_regular(folder_ / name)};
  }
}

const ModelFolder::Entry& ModelFolder::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found != entries_.end()) return found->second;
  fail_uncoded(ErrorKind::damaged, "{} is not listed in {}.", (folder_ / name).string(), kManifest);
}

void ModelFolder::check_digest(const std::string& name, const std::string& found) const {
  if (found == entry(name).digest) return;
  fail_uncoded(ErrorKind::damaged, "{} is damaged: its SHA-256 digest is not the one in {}.", (folder_ / name).string(),
               kManifest);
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
  names.emplace_back(kManifest);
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
    const int64_t weights = entry(file_of(Slot::weights)).file->size();
    threads = static_cast<int>(std::clamp<int64_t>(weights / kBytesPerGeneratingThread, 1, threads));
  }
  return {.request = request, .vocab_size = config_.vocab_size, .purpose = purpose, .threads = threads};
}

void ModelFolder::load(Slot slot, Engine& engine) const {
  check_digest(file_of(slot), read_safetensors(*entry(file_of(slot)).file, slot, engine));
}

void ModelFolder::load_weights(Engine& engine) const { load(Slot::weights, engine); }

void ModelFolder::load_optimizer(Engine& engine) const {
  load(Slot::first_moment, engine);
  load(Slot::second_moment, engine);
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
