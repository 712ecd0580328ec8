#include "train/model_folder/files.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "request/request.h"

namespace spikefit::model_files {
namespace {

constexpr int64_t kFormatVersion = 2;
constexpr size_t kMaxFiles = 32;
constexpr int64_t kMaxSteps = int64_t{1} << 44;
constexpr int64_t kMaxWindows = int64_t{1} << 60;
constexpr int64_t kMaxVocabulary = std::numeric_limits<int32_t>::max();

bool is_plain_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  return !name.empty() && name.size() <= 100 && name[0] != '.' && std::ranges::all_of(name, allowed);
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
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

}  // namespace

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

std::string manifest_text(const Digests& digests) {
  const Json json = {{"format_version", kFormatVersion}, {"algorithm", "sha256"}, {"files", digests}};
  return dump_json(json, 2) + "\n";
}

Digests parse_manifest(const fs::path& label, std::string_view text) {
  const Document manifest(label, text);
  const Json files = manifest.object("files");
  if (files.size() > kMaxFiles)
    manifest.refuse(message("manifest_too_long", "it lists over {limit} files.", kMaxFiles));
  Digests digests;
  for (const auto& [name, digest] : files.items()) {
    if (!is_plain_name(name) || name == kManifestName || !digest.is_string()) {
      manifest.refuse(message("manifest_entry_invalid",
                              "its entry {name:.60} is not a file of the folder and its digest.", dump_json(name)));
    }
    digests[name] = digest.get<std::string>();
  }
  return digests;
}

ModelConfig parse_config(const fs::path& label, std::string_view text) {
  const Document document(label, text);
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

std::shared_ptr<const InputFile> open_regular(const fs::path& path, const fs::path& label) {
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  if (type == fs::file_type::not_found)
    fail(ErrorKind::damaged, "model_file_missing", "{path} is missing.", label.string());
  if (!error && type != fs::file_type::regular)
    fail(ErrorKind::damaged, "model_file_not_regular", "{path} is not a file.", label.string());
  return std::make_shared<const InputFile>(path);
}

std::string read_whole(const InputFile& file, const fs::path& label, int64_t limit) {
  const int64_t size = file.size();
  if (size > limit)
    fail(ErrorKind::damaged, "model_file_too_large", "{path} is over the limit of {limit} bytes.", label.string(),
         limit);
  std::string text(size, '\0');
  file.read_at(0, text.data(), text.size());
  return text;
}

}  // namespace spikefit::model_files
