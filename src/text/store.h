#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/files.h"
#include "spikefit/error.h"

// This layer's files under the spikefit home:
//   datasets/ID/dataset.json, text         a dataset's record and its text
//   datasets/ID/TOKENIZER_DIGEST.tokens    that text as one tokenizer's ids
//   datasets/ID/*.sums                     the checksums of the text's or a token file's blocks
//   datasets/ID/added                      an empty file, there if the user added the dataset
//   datasets/sources/FINGERPRINT.json      the dataset that some large files gave when they were last read
//   tokenizers/NAME.json                   the digest of the tokenizer that has this name
//   tokenizers/pinned/DIGEST/              tokenizer.json, about.json, perhaps tokenizer_config.json
namespace spikefit::text {

// The format version of all these files. Version 1 had no checksum files and no `added` file, and its dataset.json did
// not say how the text was read.
inline constexpr int64_t kFormatVersion = 2;

inline fs::path datasets_folder(const fs::path& home) { return home / "datasets"; }
inline fs::path sources_folder(const fs::path& home) { return datasets_folder(home) / "sources"; }
inline fs::path text_path(const fs::path& home, std::string_view id) { return datasets_folder(home) / id / "text"; }
inline fs::path tokenizers_folder(const fs::path& home) { return home / "tokenizers"; }
inline fs::path pinned_folder(const fs::path& home) { return tokenizers_folder(home) / "pinned"; }
inline constexpr std::string_view kDatasetRecord = "dataset.json";
inline constexpr std::string_view kAddedMark = "added";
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

// Whether the error says that a stored file is damaged, and not that a later spikefit wrote it.
bool can_be_replaced(const Error& error);

// The token that a tokenizer_config.json or special_tokens_map.json gives for `eos_token`, else `sep_token`.
std::optional<std::string> declared_separator(std::string_view config, std::string_view label);
// A tokenizer_config.json that declares this one.
std::string separator_config(std::string_view token);

bool is_hexadecimal(std::string_view text);

}  // namespace spikefit::text
