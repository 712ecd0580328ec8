#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "base/json.h"
#include "base/limits.h"
#include "text/modules/tokenizers.h"
#include "text/tokenizers/tokenizer.h"

namespace spikefit::text {

// A tokenizer.json, loaded in the tokenizers module.
class LoadedTokenizer {
 public:
  // Fails as `invalid_request`, naming `label`.
  LoadedTokenizer(std::string_view json, std::string_view label);
  LoadedTokenizer(const LoadedTokenizer&) = delete;
  ~LoadedTokenizer();

  // Puts this token between documents, not the one that tokenizer.json suggests. False if that changes nothing.
  bool use_separator(std::string_view token, std::string_view label);

  int64_t vocab_size() const { return facts_.vocab_size; }
  // Each is -1 if there is none.
  int64_t unknown_id() const { return facts_.unknown_id; }
  int64_t separator_id() const { return facts_.separator_id; }

  // Appends to `ids`.
  void encode(std::string_view text, std::vector<int32_t>& ids) const;
  std::string decode(std::span<const int32_t> ids) const;

 private:
  TokenizersModule::Facts facts_{};
};

// The tokenizer.json of a byte-level BPE learnt from the text that `next` gives until it gives none.
std::string learn_bpe(const std::function<std::string_view()>& next, int64_t vocab_size);

// An entry of a tokenizer.json's `added_tokens`.
Json special_token(int64_t id, std::string_view content);

// Identifies a tokenizer by its files' contents. `config` is empty where there is none.
std::string tokenizer_digest(std::string_view json, std::string_view config);

// The files of a tokenizer other than `byte`, read when they are first needed.
class Vocabulary {
 public:
  struct Pin {
    std::string digest;
    int64_t vocab_size = 0;
  };

  // With a `pin`, the files must match it.
  Vocabulary(fs::path folder, std::optional<Pin> pin) : folder_(std::move(folder)), pin_(std::move(pin)) {}

  std::vector<fs::path> files() const;
  std::string digest() const;
  int64_t vocab_size() const { return pin_ ? pin_->vocab_size : loaded().vocab_size(); }
  // Loads a copy for the caller alone, so that its memory is freed when the caller is done.
  std::unique_ptr<LoadedTokenizer> load() const;
  // Loads it once, and keeps it.
  const LoadedTokenizer& loaded() const;

 private:
  struct Contents {
    std::string json;
    std::string config;  // Empty if there is none.
  };

  std::string config() const;
  // Fails as `damaged` if they do not match the pin.
  Contents read_checked() const;

  fs::path folder_;
  std::optional<Pin> pin_;
  mutable std::mutex loading_;
  mutable std::unique_ptr<LoadedTokenizer> loaded_;
};

}  // namespace spikefit::text
