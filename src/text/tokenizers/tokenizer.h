#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace spikefit::text {

// The name of the built-in tokenizer, and its digest too.
inline constexpr std::string_view kByteTokenizer = "byte";
inline constexpr int64_t kByteVocabulary = 256;

class Vocabulary;

// Text to ids and back. It is cheap to make and to copy: the tokenizers module and the vocabulary load at first use,
// and never for `byte`. Any thread may use it.
class Tokenizer {
 public:
  // `byte`.
  Tokenizer() = default;
  // The tokenizer.json of a folder, such as a model's; `byte` if there is none.
  static Tokenizer in_folder(const fs::path& folder);
  // The one that TokenizerInfo::digest names, whatever its name has come to mean since. Fails as `not_found`.
  static Tokenizer pinned(const fs::path& home, std::string_view digest);

  bool is_byte() const { return vocabulary_ == nullptr; }
  std::string digest() const;
  int64_t vocab_size() const;
  // The token that training puts between documents, if there is one. `byte` has none.
  std::optional<int32_t> end_token() const;
  // What a model folder needs, under the same file names: nothing for `byte`; otherwise tokenizer.json, and
  // tokenizer_config.json where that names the token between documents. A pinned tokenizer's files are checked against
  // its digest first, and fail as `damaged`.
  std::vector<fs::path> files() const;

  // Without special tokens. Text that is not UTF-8 fails as `invalid_request`.
  std::vector<int32_t> encode(std::string_view text) const;
  // Valid UTF-8: bytes that form no character become U+FFFD.
  std::string decode(std::span<const int32_t> ids) const;

  // Null for `byte`.
  const Vocabulary* vocabulary() const { return vocabulary_.get(); }

 private:
  std::shared_ptr<const Vocabulary> vocabulary_;
};

// Decodes one token at a time into whole UTF-8 characters.
class StreamDecoder {
 public:
  // `prompt` is what came before: it decides spacing, and is not given back.
  explicit StreamDecoder(Tokenizer tokenizer, std::span<const int32_t> prompt = {});
  // The text that these tokens complete, which may be none yet.
  std::string push(int32_t id) { return push(std::span(&id, 1)); }
  std::string push(std::span<const int32_t> ids);
  // What is still held back; an unfinished character becomes U+FFFD.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  std::vector<int32_t> ids_;  // Some that were already given out, for context, then those held back.
  size_t context_ = 0;
};

}  // namespace spikefit::text
