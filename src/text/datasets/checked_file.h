#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/files.h"

// Large files that are checked as they are read, so that opening one takes no time. Each has a checksum file beside
// it, with the CRC-32C of each of its blocks of 4 KiB, as little-endian numbers.
namespace spikefit::text {

fs::path checksums_path(const fs::path& path);

// Writes a file and its checksums. Neither appears until commit_as().
class CheckedWriter {
 public:
  // `path` is in the folder that holds them until then, and names them in errors.
  explicit CheckedWriter(const fs::path& path) : data_(path), checksums_(path) {}

  void write(std::string_view bytes);
  void commit_as(const fs::path& path);

 private:
  void flush_checksums();

  AtomicFile data_;
  AtomicFile checksums_;
  std::vector<uint32_t> finished_;  // The checksums that are not written yet.
  uint32_t checksum_ = 0;           // Of the unfinished block, so far.
  size_t block_bytes_ = 0;
};

// Writes the checksums of a file that is known to be whole.
void write_checksums(const fs::path& path);

// An open file with its checksums. Any thread may read it.
class CheckedFile {
 public:
  // Empty if either is missing, or if their sizes do not match.
  static std::optional<CheckedFile> open(const fs::path& path);

  const fs::path& path() const { return data_.path(); }
  int64_t size() const { return size_; }
  // False if a block that these bytes touch is damaged.
  [[nodiscard]] bool read_at(int64_t offset, void* data, size_t bytes) const;
  // Reads all of it.
  bool is_whole() const;

 private:
  CheckedFile(InputFile data, InputFile checksums)
      : data_(std::move(data)), checksums_(std::move(checksums)), size_(data_.size()) {}

  bool read_blocks(int64_t offset, char* data, size_t bytes) const;

  InputFile data_;
  InputFile checksums_;
  int64_t size_;
};

// A CheckedFile whose reads give the right bytes or fail. Copies share the open file, and any thread may read it.
class MendingFile {
 public:
  // Called when a read finds damage. It gives the file made whole again, or fails.
  using Mend = std::function<CheckedFile()>;

  MendingFile(CheckedFile file, Mend mend);

  int64_t size() const { return size_; }
  void read_at(int64_t offset, void* data, size_t bytes) const;

 private:
  struct Shared;

  int64_t size_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace spikefit::text
