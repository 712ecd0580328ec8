#pragma once

#include <array>

#include "text/datasets/stored_text.h"

namespace spikefit::text {

// Fails unless the options can be used.
void check_options(const ReadOptions& options);

// Reads files of any format into a dataset.
class CorpusReader {
 public:
  // What archives unpack to may take `limit` bytes, in files with no name under `scratch`.
  CorpusReader(const ReadOptions& options, fs::path scratch, int64_t limit, DatasetWriter& writer)
      : options_(options), scratch_(std::move(scratch)), limit_(limit), writer_(writer) {}

  void read(const Source& source, size_t depth = 0);

 private:
  // A .tar.gz of .jsonl.gz files, inside a zip, is four deep.
  static constexpr size_t kMaxDepth = 5;

  void read_plain(const Source& source);
  void read_unnamed(const Source& source);
  void read_compressed(const Source& source, size_t depth);
  void read_archive(const Source& source, size_t depth);
  void spool_unpacked(std::string_view bytes, Spool& spool, const Source& source, size_t depth);

  const ReadOptions& options_;
  fs::path scratch_;
  int64_t limit_;
  DatasetWriter& writer_;
  std::array<int64_t, kMaxDepth> unpacked_{};  // At each depth, so that a .tar.gz counts once.
  int64_t entries_ = 0;
};

}  // namespace spikefit::text
