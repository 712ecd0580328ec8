#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/read/source.h"

// Datasets: text that was read, checked and stored once under the spikefit home, and never changes afterwards.
// Text that cannot be used fails as `invalid_request` with the file and the cause, or as `too_large`.
namespace spikefit::text {

// The default limit on an upload, as sent and again as unpacked.
inline constexpr int64_t kMaxUploadBytes = int64_t{8} << 30;

// How to read the files. An empty option is not set.
struct ReadOptions {
  std::string encoding;
  std::string text_field;
  std::string delimiter;
};

struct Dataset {
  std::string id;      // The start of `digest`, so the same text always has the same id.
  std::string digest;  // SHA-256 of the stored text.
  std::string name;
  int64_t bytes = 0;  // As UTF-8, with a blank line between documents: the number of `byte` tokens.
  int64_t documents = 0;
  std::string preview;  // The first few hundred characters. They may include control characters.
  int64_t created = 0;  // Seconds since 1970.
  bool sample = false;  // The built-in text of this or an earlier build.
};

// Files and folders, in this order; "-" is standard input. Large files that have not changed are not read again.
Dataset add_dataset(const fs::path& home, const std::vector<fs::path>& paths, const ReadOptions& options = {});

// The built-in sample text, stored like any other so that a job on it can resume after an upgrade.
Dataset sample_dataset(const fs::path& home);

// One file that arrives in pieces. Nothing is left behind unless finish() returns.
class Upload {
 public:
  // The ending of `name` tells the format. It is a label, never opened as a path.
  Upload(fs::path home, std::string name, ReadOptions options = {}, int64_t limit = kMaxUploadBytes);
  void write(const void* data, size_t bytes);
  Dataset finish();

 private:
  fs::path home_;
  std::string name_;
  ReadOptions options_;
  int64_t limit_;
  Spool spool_;
};

// Fails as `not_found`.
Dataset find_dataset(const fs::path& home, std::string_view id);
// Newest first.
std::vector<Dataset> list_datasets(const fs::path& home);
// With its token files. Returns the bytes freed, or fails as `not_found`. The caller knows whether a job needs it.
int64_t delete_dataset(const fs::path& home, std::string_view id);

}  // namespace spikefit::text
