#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/datasets/dataset.h"
#include "text/tokenizers/tokenizer.h"

// The tokenizers that have a name under the spikefit home.
namespace spikefit::text {

struct TokenizerInfo {
  std::string name;
  std::string digest;             // For Tokenizer::pinned. Empty for a well-known name that is not fetched yet.
  int64_t vocab_size = 0;         // Added tokens included.
  std::string source;             // "built-in", "hub", "added" or "trained".
  std::optional<Message> damage;  // In a list: why its record cannot be read. Then only `name` is known.
};

// From the cache, else from the table of well-known names. It reads one small file, and loads, downloads and changes
// nothing.
std::optional<int64_t> known_vocab_size(const fs::path& home, std::string_view name);

// From the cache, else from Hugging Face's cache or hub. A name that the hub does not have or allow fails as
// `invalid_request` on the field `tokenizer`; a hub that cannot be reached fails as `unavailable`. Cached files
// that are damaged are fetched again if they came from the hub, and otherwise fail as `damaged`.
TokenizerInfo fetch_tokenizer(const fs::path& home, std::string_view name);

// Copies a tokenizer.json, or the one in a folder. Without `name`, it gets one made from its digest.
// A name that already means another tokenizer fails as `conflict`.
TokenizerInfo add_tokenizer(const fs::path& home, const fs::path& path, std::string_view name = {});
// The same for the content of a tokenizer.json.
TokenizerInfo add_tokenizer_json(const fs::path& home, std::string_view json, std::string_view name = {});

// Byte-level BPE with at most `vocab_size` tokens, 8,192 unless given, and <|endoftext|> among them. Names are as for
// add_tokenizer.
TokenizerInfo train_tokenizer(const fs::path& home, const Dataset& dataset, std::optional<int64_t> vocab_size,
                              std::string_view name = {});
// The same for the word-level tokenizer of words.h. Without `vocab_size`, it has every word of the text.
TokenizerInfo train_word_tokenizer(const fs::path& home, const Dataset& dataset, std::optional<int64_t> vocab_size,
                                   std::string_view name = {});

// `byte`, the cached ones by name, then the well-known names that are not fetched yet.
std::vector<TokenizerInfo> list_tokenizers(const fs::path& home);

// Forgets the name; jobs keep what they pinned. Fails as `not_found`.
void delete_tokenizer(const fs::path& home, std::string_view name);

}  // namespace spikefit::text
