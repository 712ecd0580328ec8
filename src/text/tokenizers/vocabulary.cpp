#include "text/tokenizers/vocabulary.h"

#include "base/error.h"
#include "base/hash.h"
#include "text/modules/modules.h"
#include "text/store.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using Bytes = TokenizersModule::Bytes;

Bytes bytes_of(std::string_view text) { return {text.data(), text.size()}; }

// Makes one call into the module, and returns its reply. `failure` starts the sentence if it fails.
template <typename Call>
std::string call(std::string_view failure, Call&& invoke) {
  std::optional<std::string> reply;
  const auto take = [](void* context, Bytes bytes) noexcept {
    try {
      static_cast<decltype(reply)*>(context)->emplace(static_cast<const char*>(bytes.data), bytes.size);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): thrown again outside Rust's frames.
    }
  };
  const bool succeeded = invoke(module_table<TokenizersModule>(), TokenizersModule::Reply{&reply, take});
  if (!reply) throw std::bad_alloc();
  if (!succeeded) fail_uncoded(ErrorKind::invalid_request, "{}: {}.", failure, printable(*reply));
  return *std::move(reply);
}

}  // namespace

LoadedTokenizer::LoadedTokenizer(std::string_view json, std::string_view label) {
  call(std::string(label) + " cannot be used as a tokenizer.json",
       [&](const auto& table, auto reply) { return table.open(bytes_of(json), &facts_, reply); });
}

LoadedTokenizer::~LoadedTokenizer() { module_table<TokenizersModule>().close(facts_.handle); }

bool LoadedTokenizer::use_separator(std::string_view token, std::string_view label) {
  const int64_t id = module_table<TokenizersModule>().token_id(facts_.handle, bytes_of(token));
  if (id < 0) {
    fail_uncoded(ErrorKind::invalid_request,
                 "The configuration beside {} puts '{}' between documents, and there is no such token.", label,
                 printable(token));
  }
  return std::exchange(facts_.separator_id, id) != id;
}

void LoadedTokenizer::encode(std::string_view text, std::vector<int32_t>& ids) const {
  const std::string bytes = call("The tokenizer cannot encode this text", [&](const auto& table, auto reply) {
    return table.encode(facts_.handle, bytes_of(text), reply);
  });
  const size_t before = ids.size();
  ids.resize(before + bytes.size() / sizeof(int32_t));
  bytes.copy(reinterpret_cast<char*>(ids.data() + before), bytes.size());
}

std::string LoadedTokenizer::decode(std::span<const int32_t> ids) const {
  return call("The tokenizer cannot decode these tokens", [&](const auto& table, auto reply) {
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
  std::string json = call("A tokenizer cannot be trained on this text",
                          [&](const auto& table, auto reply) { return table.train(&feed, give, vocab_size, reply); });
  if (feed.failure) std::rethrow_exception(feed.failure);
  return json;
}

std::string tokenizer_digest(std::string_view json, std::string_view config) {
  return config.empty() ? sha256(json) : sha256(sha256(json).append(config));
}

std::vector<fs::path> Vocabulary::files() const {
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

std::unique_ptr<LoadedTokenizer> Vocabulary::load() const {
  const std::string path = folder_ / kTokenizerFile;
  const std::string json = read_file(path, kMaxTokenizerBytes);
  const std::string roles = config();
  if (pin_ && tokenizer_digest(json, roles) != pin_->digest) {
    fail_uncoded(ErrorKind::damaged, "{} is damaged: its digest has changed. Delete the tokenizer and add it again.",
                 path);
  }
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
