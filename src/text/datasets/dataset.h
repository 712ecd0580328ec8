#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spikefit/error.h"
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

// What was taken from the files that gave a dataset. It is all empty for the sample, and for format version 1.
struct Reading {
  int64_t files = 0;
  std::string fields;          // The fields of records that held the text, with commas between them.
  int64_t empty_records = 0;   // Records that were skipped because they had no text.
  int64_t left_out_files = 0;  // Cards, licences, other splits and the like. Hidden files are not counted.
  std::string left_out;        // The first few of their names.
  std::string validation_id;   // The dataset made of their validation split, if they had one.
};

enum class Origin {
  added,    // The user added it, and only the user may delete it.
  copied,   // A command stored it from files that the user still has, so `clean` may delete it.
  unknown,  // Its record is damaged, or has format version 1, which left this to the job store.
};

struct Dataset {
  std::string id;      // The start of `digest`, so the same text always has the same id.
  std::string digest;  // SHA-256 of the stored text.
  std::string name;
  int64_t bytes = 0;         // As UTF-8, with a blank line between documents: the number of `byte` tokens.
  int64_t stored_bytes = 0;  // The size of its file.
  int64_t documents = 0;
  std::string preview;  // The first few hundred characters. They may include control characters.
  int64_t created = 0;  // Seconds since 1970.
  bool sample = false;  // The built-in text of this or an earlier build.
  Origin origin = Origin::copied;
  Reading reading;
  std::optional<Message> damage;  // Why its record cannot be read. Then only `id` and `origin` are known.
};

// One line on what was taken and left out.
Message summary(const Dataset& dataset);
// The same, with what is held out: `validation`, else that `fraction` of the text.
Message summary(const Dataset& dataset, const Dataset* validation, std::optional<double> fraction = {});

// The same for a stored dataset, with its validation split if it has one.
Message summary(const fs::path& home, const Dataset& dataset);

// What a caller is going to do with the text.
enum class Use {
  keep,      // It becomes the user's own dataset. A stored copy of it is checked in full, and mended.
  train,     // A job trains on it. As with `keep`, a validation split becomes a second dataset.
  validate,  // It is held out: files that are laid out in splits give their validation split, else their test split.
  read,      // Anything else. Files that are laid out in splits give their training split alone.
};

// Files and folders, in this order; "-" is standard input. Large files that have not changed are not read again.
// The result's `name` and `reading` are those of these files, even if others gave the same text before.
Dataset add_dataset(const fs::path& home, const std::vector<fs::path>& paths, const ReadOptions& options = {},
                    Use use = Use::read);

// The built-in sample text, stored like any other so that a job on it can resume after an upgrade.
Dataset sample_dataset(const fs::path& home);
// Its `bytes`, without storing it.
int64_t sample_bytes();

// One file that arrives in pieces, and becomes the user's own dataset. Nothing is left behind unless finish() returns.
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

// Records in the dataset's own folder that the user added it.
void mark_added(const fs::path& home, std::string_view id);

// Fails as `not_found` or `damaged`.
Dataset find_dataset(const fs::path& home, std::string_view id);
// Newest first, with those whose record is damaged at the end.
std::vector<Dataset> list_datasets(const fs::path& home);
// With its token files. Returns the bytes freed, or fails as `not_found`. The caller knows whether a job needs it.
int64_t delete_dataset(const fs::path& home, std::string_view id);

}  // namespace spikefit::text
