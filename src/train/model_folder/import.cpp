#include "train/model_folder/import.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/spelling.h"
#include "text/store.h"
#include "text/tokenizers/vocabulary.h"
#include "train/model_folder/files.h"
#include "train/model_folder/safetensors.h"

namespace spikefit {
namespace {

using namespace model_files;

// Parsing a tokenizer takes many times its size in memory, so its size must be in proportion to the vocabulary. The
// largest in common use take 130 bytes a token.
int64_t tokenizer_limit(int64_t vocab_size) {
  return std::min<int64_t>(kMaxTokenizerBytes, (int64_t{4} << 20) + 512 * vocab_size);
}

// A folder's links are followed, as Hugging Face's cache consists of them. No file is copied unless it has been read as
// what its name says, so a link cannot smuggle another file into the model.
class Copier {
 public:
  Copier(const ForeignFolder& from, const fs::path& into) : from_(from), into_(into) {}

  std::vector<std::string> run() {
    if (has(kManifestName) || !from_.may_be_edited) {
      vouched_ = parse_manifest(label(kManifestName), read(kManifestName, kMaxJsonBytes));
    }
    ModelConfig config = parse_config(label(kConfig), read_and_compare(kConfig, kMaxJsonBytes));
    copy_weights(config);
    if (config.request.tokenizer == text::kByteTokenizer) {
      require_vocabulary(config, text::kByteVocabulary);
    } else {
      copy_tokenizer(config);
    }
    // The saved losses may be those of other weights.
    if (!changed_.empty()) config.train_loss = config.validation_loss = std::nullopt;
    write(kConfig, config_text(config));
    write_file(into_ / kManifestName, manifest_text(written_));
    return changed_;
  }

 private:
  fs::path label(const char* name) const { return from_.label / name; }

  bool has(const char* name) const {
    std::error_code ignored;
    return fs::exists(from_.path / name, ignored);
  }

  std::string read(const char* name, int64_t limit) const {
    return read_whole(*open_regular(from_.path / name, label(name)), label(name), limit);
  }

  std::string read_and_compare(const char* name, int64_t limit) {
    std::string content = read(name, limit);
    compare(name, sha256(content));
    return content;
  }

  void compare(const char* name, const std::string& digest) {
    if (const auto found = vouched_.find(name); found != vouched_.end() && found->second == digest) return;
    changed_.emplace_back(name);
    if (from_.may_be_edited) return;
    fail(ErrorKind::damaged, "import_digest_differs",
         "{path} does not match {manifest}. Download it again or, if it was edited on purpose, import it as edited.",
         label(name).string(), kManifestName);
  }

  void write(const char* name, const std::string& content) {
    write_file(into_ / name, content);
    written_[name] = sha256(content);
  }

  void copy_weights(const ModelConfig& config) {
    const auto file = open_regular(from_.path / kWeights, label(kWeights));
    require_room(into_, file->size());
    Request request = config.request;
    request.device = Device::cpu;
    request.micro_batch_size = request.batch_size = 1;
    AtomicFile copy(into_ / kWeights);
    written_[kWeights] =
        copy_safetensors(*file, label(kWeights), {request, config.vocab_size, Purpose::generation}, copy);
    compare(kWeights, written_[kWeights]);
    copy.commit();
  }

  void copy_tokenizer(const ModelConfig& config) {
    const std::string json = read_and_compare(kTokenizer, tokenizer_limit(config.vocab_size));
    text::LoadedTokenizer tokenizer(json, label(kTokenizer).native());
    require_vocabulary(config, tokenizer.vocab_size());
    write(kTokenizer, json);
    if (!has(kTokenizerConfig) && !vouched_.contains(kTokenizerConfig)) return;
    const std::string roles = read_and_compare(kTokenizerConfig, tokenizer_limit(config.vocab_size));
    const auto separator = text::declared_separator(roles, label(kTokenizerConfig).native());
    if (separator && tokenizer.use_separator(*separator, label(kTokenizer).native())) {
      write(kTokenizerConfig, text::separator_config(*separator));
    }
  }

  void require_vocabulary(const ModelConfig& config, int64_t found) const {
    if (found == config.vocab_size) return;
    fail(ErrorKind::damaged, "vocabulary_differs",
         "{path} has {vocab_size} tokens in config.json, but its tokenizer has {found}.", from_.label.string(),
         config.vocab_size, found);
  }

  const ForeignFolder& from_;
  const fs::path& into_;
  Digests vouched_;
  Digests written_;
  std::vector<std::string> changed_;
};

}  // namespace

bool is_imported_file(std::string_view name) {
  return name == kManifestName || name == kConfig || name == kWeights || name == kTokenizer || name == kTokenizerConfig;
}

std::vector<std::string> copy_checked(const ForeignFolder& from, const fs::path& into) {
  return Copier(from, into).run();
}

void require_room(const fs::path& folder, int64_t bytes) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  // Some network file systems give no size.
  if (error || space.capacity == 0 || std::cmp_less_equal(bytes, space.available)) return;
  fail(ErrorKind::disk_full, "no_room_to_import", "The import needs {needed} bytes more, and the disk has {free} free.",
       with_commas(bytes), with_commas(static_cast<int64_t>(space.available)));
}

}  // namespace spikefit
