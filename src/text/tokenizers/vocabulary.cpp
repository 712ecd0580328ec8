#include "text/tokenizers/vocabulary.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "text/modules/modules.h"
#include "text/store.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using Bytes = TokenizersModule::Bytes;

Bytes bytes_of(std::string_view text) { return {text.data(), text.size()}; }

// Makes one call into the module, and returns its reply. `refusal` makes a sentence of the cause if it fails.
template <typename Refusal, typename Call>
std::string call(Refusal&& refusal, Call&& invoke) {
  std::optional<std::string> reply;
  const auto take = [](void* context, Bytes bytes) noexcept {
    try {
      static_cast<decltype(reply)*>(context)->emplace(static_cast<const char*>(bytes.data), bytes.size);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): thrown again outside Rust's frames.
    }
  };
  const bool succeeded = invoke(module_table<TokenizersModule>(), TokenizersModule::Reply{&reply, take});
  if (!reply) throw std::bad_alloc();
  if (!succeeded) throw Error(ErrorKind::invalid_request, refusal(printable(*reply)));
  return *std::move(reply);
}

}  // namespace

LoadedTokenizer::LoadedTokenizer(std::string_view json, std::string_view label) {
  const auto refusal = [&](const std::string& cause) {
    return message("not_a_tokenizer", "{file} cannot be used as a tokenizer.json: {cause}.", label, cause);
  };
  call(refusal, [&](const auto& table, auto reply) { return table.open(bytes_of(json), &facts_, reply); });
}

LoadedTokenizer::~LoadedTokenizer() { module_table<TokenizersModule>().close(facts_.handle); }

bool LoadedTokenizer::use_separator(std::string_view token, std::string_view label) {
  const int64_t id = module_table<TokenizersModule>().token_id(facts_.handle, bytes_of(token));
  if (id < 0) {
    fail(ErrorKind::invalid_request, "separator_unknown",
         "The configuration beside {file} puts '{token}' between documents, and there is no such token.", label,
         printable(token));
  }
  return std::exchange(facts_.separator_id, id) != id;
}

void LoadedTokenizer::encode(std::string_view text, std::vector<int32_t>& ids) const {
  const auto refusal = [](const std::string& cause) {
    return message("cannot_encode", "The tokenizer cannot encode this text: {cause}.", cause);
  };
  const std::string bytes =
      call(refusal, [&](const auto& table, auto reply) { return table.encode(facts_.handle, bytes_of(text), reply); });
  const size_t before = ids.size();
  ids.resize(before + bytes.size() / sizeof(int32_t));
  bytes.copy(reinterpret_cast<char*>(ids.data() + before), bytes.size());
}

std::string LoadedTokenizer::decode(std::span<const int32_t> ids) const {
  const auto refusal = [](const std::string& cause) {
    return message("cannot_decode", "The tokenizer cannot decode these tokens: {cause}.", cause);
  };
  return call(refusal, [&](const auto& table, auto reply) {
    return table.decode(facts_.handle, {ids.data(), ids.size_bytes()}, reply);
  });
}

std::string learn_bpe(const std::function<std::string_view()>& next, int64_t vocab_size) {
  struct Feed {
    const std::function<std::string_view()>& next;
    std::exception_ptr failure;
  } feed{next, nullptr};
  const auto give = [](void* context) noexcept {
    Feed& self = *static_cast<Feed*>(context);
    try {
      return bytes_of(self.next());
    } catch (...) {
      self.failure = std::current_exception();
      return Bytes{};
    }
  };
  const auto refusal = [](const std::string& cause) {
    return message("cannot_train_tokenizer", "A tokenizer cannot be trained on this text: {cause}.", cause);
  };
  std::string json =
      call(refusal, [&](const auto& table, auto reply) { return table.train(&feed, give, vocab_size, reply); });
  if (feed.failure) std::rethrow_exception(feed.failure);
  return json;
}

Json special_token(int64_t id, std::string_view content) {
  return {{"id", id},        {"content", content}, {"special", true}, {"normalized", false}, {"single_word", false},
          {"lstrip", false}, {"rstrip", false}};
}

std::string tokenizer_digest(std::string_view json, std::string_view config) {
  return config.empty() ? sha256(json) : sha256(sha256(json).append(config));
}

std::vector<fs::path> Vocabulary::files() const {
  if (pin_) read_checked();
  std::vector<fs::path> paths{folder_ / kTokenizerFile};
  if (fs::exists(folder_ / kTokenizerConfig)) paths.push_back(folder_ / kTokenizerConfig);
  return paths;
}

std::string Vocabulary::config() const {
  return fs::exists(folder_ / kTokenizerConfig) ? read_file(folder_ / kTokenizerConfig, kMaxTokenizerBytes) : "";
}

std::string Vocabulary::digest() const {
  return pin_ ? pin_->digest : tokenizer_digest(read_file(folder_ / kTokenizerFile, kMaxTokenizerBytes), config());
}

Vocabulary::Contents Vocabulary::read_checked() const {
  const fs::path path = folder_ / kTokenizerFile;
  const bool missing = pin_ && !fs::exists(path);
  Contents contents{missing ? "" : read_file(path, kMaxTokenizerBytes), config()};
  if (!pin_ || tokenizer_digest(contents.json, contents.config) == pin_->digest) return contents;
  if (!fs::exists(folder_ / kTokenizerConfig)) {
    fail(ErrorKind::damaged, "tokenizer_damaged",
         "{path} is damaged: its digest has changed. Add or fetch the tokenizer again.", path.string());
  }
  fail(ErrorKind::damaged, "tokenizer_or_config_damaged",
       "{path} is damaged, or {config} is: their digest has changed. Add or fetch the tokenizer again.", path.string(),
       (folder_ / kTokenizerConfig).string());
}

std::unique_ptr<LoadedTokenizer> Vocabulary::load() const {
  const std::string path = folder_ / kTokenizerFile;
  const auto [json, roles] = read_checked();
  auto tokenizer = std::make_unique<LoadedTokenizer>(json, path);
  const auto separator =
      roles.empty() ? std::nullopt : declared_separator(roles, (folder_ / kTokenizerConfig).native());
  if (separator) tokenizer->use_separator(*separator, path);
  return tokenizer;
}

const LoadedTokenizer& Vocabulary::loaded() const {
  const std::lock_guard lock(loading_);
  if (!loaded_) loaded_ = load();
  return *loaded_;
}

}  // namespace spikefit::text
