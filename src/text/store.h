#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/files.h"

// This layer's files under the spikefit home:
//   datasets/ID/dataset.json, text, TOKENIZER_DIGEST.tokens
//   datasets/sources/FINGERPRINT.json      which dataset some unchanged files gave
//   tokenizers/NAME.json                   what a name means
//   tokenizers/pinned/DIGEST/              tokenizer.json, about.json, perhaps tokenizer_config.json
namespace spikefit::text {

// Of all of them. Raise it when their layout changes.
inline constexpr int64_t kFormatVersion = 1;

inline fs::path datasets_folder(const fs::path& home) { return home / "datasets"; }
inline fs::path sources_folder(const fs::path& home) { return datasets_folder(home) / "sources"; }
inline fs::path text_path(const fs::path& home, std::string_view id) { return datasets_folder(home) / id / "text"; }
inline fs::path tokenizers_folder(const fs::path& home) { return home / "tokenizers"; }
inline fs::path pinned_folder(const fs::path& home) { return tokenizers_folder(home) / "pinned"; }
inline constexpr std::string_view kDatasetRecord = "dataset.json";
inline constexpr std::string_view kTokenizerFile = "tokenizer.json";
inline constexpr std::string_view kTokenizerConfig = "tokenizer_config.json";
inline constexpr std::string_view kTokenizerRecord = "about.json";

// A small flat JSON object with a `format_version`.
class Record {
 public:
  using Values = std::map<std::string, std::variant<int64_t, std::string>>;

  // Empty if there is no such file.
  static std::optional<Record> read(const fs::path& path);
  static void write(const fs::path& path, const Values& values);

  // Each fails as `damaged` if there is no such value.
  int64_t number(const std::string& key) const;
  const std::string& string(const std::string& key) const;

 private:
  fs::path path_;
  Values values_;
};

// Fails, naming the file, if a later spikefit wrote it.
void check_version(int64_t version, const fs::path& path);

// The token that a tokenizer_config.json or special_tokens_map.json gives for `eos_token`, else `sep_token`.
std::optional<std::string> declared_separator(std::string_view config, std::string_view label);
// A tokenizer_config.json that declares this one.
std::string separator_config(std::string_view token);

bool is_hexadecimal(std::string_view text);
// What is in the folder, in no order; nothing if there is no such folder.
std::vector<fs::path> entries_of(const fs::path& folder);
// Removes a file or a whole folder, and returns the bytes that it held.
int64_t remove_counting(const fs::path& path);

}  // namespace spikefit::text
