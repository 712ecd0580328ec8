#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace spikefit {

namespace fs = std::filesystem;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

class InputFile {
 public:
  explicit InputFile(fs::path path);

  const fs::path& path() const { return path_; }
  int descriptor() const { return fd_.get(); }
  int64_t size() const;
  // Reads on from where the last call stopped. Fewer bytes than asked for means the end of the file.
  size_t read(void* data, size_t bytes);
  // Reads exactly these bytes, or fails as `damaged`.
  void read_at(int64_t offset, void* data, size_t bytes) const;

 private:
  fs::path path_;
  Descriptor fd_;
};

// A file that appears under its name whole and on disk, at commit(), or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path, unsigned mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, size_t bytes);
  void write(std::string_view text) { write(text.data(), text.size()); }
  void commit() { commit_as(path_); }
  // For a name that depends on the content. It must be on the same file system.
  void commit_as(const fs::path& path);

 private:
  fs::path path_;
  fs::path partial_;
  Descriptor fd_;
};

// A folder that appears under its name whole, at commit(), or not at all. It never replaces one that holds files.
class AtomicFolder {
 public:
  explicit AtomicFolder(const fs::path& path);
  AtomicFolder(const AtomicFolder&) = delete;
  ~AtomicFolder();

  // Where to write the files until then.
  const fs::path& staging() const { return partial_; }
  void commit();

 private:
  fs::path path_;
  fs::path partial_;
};

// The whole file. One longer than `limit` bytes fails as `too_large`.
std::string read_file(const fs::path& path, size_t limit);
void write_file(const fs::path& path, std::string_view content, unsigned mode = 0666);
// Makes the folder and any missing parents.
void make_folder(const fs::path& path);
// Whether this is the hidden name that an AtomicFile or AtomicFolder has until its commit.
bool is_partial(const fs::path& path);

// The paths in a folder, sorted. A missing folder has none; one that cannot be read fails as `io`.
std::vector<fs::path> entries_of(const fs::path& folder);
// The bytes of a file, or of all the files under a folder. Links are not followed.
int64_t tree_bytes(const fs::path& path);
// Removes as much of a file or folder as it can, and returns the bytes freed. It does not fail, because NFS keeps a
// file that another process has open. A later `clean` finds what is left.
int64_t remove_tree(const fs::path& path);
// Removes one file, and says whether it was there. One that cannot be removed fails as `io`.
bool remove_file(const fs::path& path);

// Fails as `damaged`, with the code `newer_format`, if the file's format version is past the newest that is known.
void check_format_version(int64_t version, int64_t newest, const fs::path& path);

}  // namespace spikefit
