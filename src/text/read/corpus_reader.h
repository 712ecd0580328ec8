#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "text/datasets/stored_text.h"
#include "text/read/formats.h"

namespace spikefit::text {

// Fails unless the options can be used.
void check_options(const ReadOptions& options);

// Reads files of any format into a dataset, and their validation split, if they have one, into a second.
class CorpusReader {
 public:
  // The text, and what archives unpack to, may each take `limit` bytes.
  CorpusReader(const fs::path& home, std::string_view name, const ReadOptions& options, Use use, int64_t limit);

  void read(const Source& source) { read(source, 0); }
  // Calls `read_file` with the position of each of a folder's or archive's `paths` that belongs in a dataset, and
  // notes the others as left out. `label` names the folder.
  void read_each(const std::vector<std::string>& paths, std::string_view label,
                 const std::function<void(size_t)>& read_file);
  // Stores what was read. Fails if that is no text.
  Dataset commit();

 private:
  // A .tar.gz of .jsonl.gz files, inside a zip, is four deep.
  static constexpr size_t kMaxDepth = 5;

  void read(const Source& source, size_t depth);
  void read_text(const Source& source, Format format);
  void read_compressed(const Source& source, size_t depth);
  void read_archive(const Source& source, size_t depth);
  void count_unpacked(int64_t bytes, const Source& source, size_t depth);
  void spool_unpacked(std::string_view bytes, Spool& spool, const Source& source, size_t depth);

  fs::path home_;
  std::string name_;
  const ReadOptions& options_;
  Use use_;
  int64_t limit_;
  DatasetWriter main_;
  std::optional<DatasetWriter> validation_;
  DatasetWriter* writer_ = &main_;             // The one that the present file goes to.
  std::array<int64_t, kMaxDepth> unpacked_{};  // Bytes, at each depth, so that a .tar.gz counts once.
  int64_t entries_ = 0;
  bool has_read_a_table_ = false;
};

}  // namespace spikefit::text
