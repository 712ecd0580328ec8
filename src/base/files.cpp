#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/descriptor_io.h"
#include "base/error.h"
#include "base/hash.h"

namespace spikefit {
namespace {

constexpr std::string_view kPartialPrefix = ".partial-";

fs::path partial_beside(const fs::path& path) {
  return path.parent_path() / (std::string(kPartialPrefix) + random_hex(8));
}

// A rename lasts through a power cut only once its folder is synced.
void rename_durably(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail_on_file("write", to);
  const Descriptor folder(::open(fs::absolute(to).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder && ::fsync(folder.get()) != 0 && errno != EINVAL) fail_on_file("write", to);
}

// Repeats a read or write until it has moved `bytes` or reached the end. `step` takes the count moved so far.
template <typename Step>
size_t transfer(size_t bytes, std::string_view action, const fs::path& path, Step step) {
  size_t done = 0;
  while (done < bytes) {
    const ssize_t moved = step(done);
    if (moved == 0) break;
    if (moved > 0) {
      done += static_cast<size_t>(moved);
    } else if (errno != EINTR) {
      fail_on_file(action, path);
    }
  }
  return done;
}

}  // namespace

size_t read_fully(int descriptor, int64_t offset, void* data, size_t bytes, const fs::path& label) {
  return transfer(bytes, "read", label, [&](size_t done) {
    return ::pread(descriptor, static_cast<char*>(data) + done, bytes - done, offset + static_cast<int64_t>(done));
  });
}

void write_fully(int descriptor, const void* data, size_t bytes, const fs::path& label) {
  const size_t put = transfer(bytes, "write", label, [&](size_t done) {
    return ::write(descriptor, static_cast<const char*>(data) + done, bytes - done);
  });
  if (put < bytes) fail_on_file("write", label, ENOSPC);
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

InputFile::InputFile(fs::path path) : path_(std::move(path)), fd_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!fd_) fail_on_file("read", path_);
}

int64_t InputFile::size() const {
  struct stat status{};
  if (::fstat(fd_.get(), &status) != 0) fail_on_file("read", path_);
  return status.st_size;
}

size_t InputFile::read(void* data, size_t bytes) {
  return transfer(bytes, "read", path_,
                  [&](size_t done) { return ::read(fd_.get(), static_cast<char*>(data) + done, bytes - done); });
}

void InputFile::read_at(int64_t offset, void* data, size_t bytes) const {
  const size_t got = read_fully(fd_.get(), offset, data, bytes, path_);
  if (got < bytes) fail(ErrorKind::damaged, "file_cut_off", "{path} is cut off.", path_.string());
}

AtomicFile::AtomicFile(fs::path path, unsigned mode)
    : path_(std::move(path)),
      partial_(partial_beside(path_)),
      fd_(::open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {
  if (!fd_) fail_on_file("write", path_);
}

AtomicFile::~AtomicFile() { ::unlink(partial_.c_str()); }

void AtomicFile::write(const void* data, size_t bytes) { write_fully(fd_.get(), data, bytes, path_); }

void AtomicFile::commit_as(const fs::path& path) {
  if (::fsync(fd_.get()) != 0 || ::close(fd_.release()) != 0) fail_on_file("write", path);
  rename_durably(partial_, path);
}

AtomicFolder::AtomicFolder(const fs::path& path)
    : path_(path.has_filename() ? path : path.parent_path()), partial_(partial_beside(path_)) {
  if (::mkdir(partial_.c_str(), 0777) != 0) fail_on_file("write", path_);
}

AtomicFolder::~AtomicFolder() { remove_tree(partial_); }

void AtomicFolder::commit() { rename_durably(partial_, path_); }

std::string read_file(const fs::path& path, size_t limit) {
  constexpr size_t kStep = size_t{16} << 10;
  InputFile file(path);
  std::string content;
  for (size_t got = kStep; got == kStep;) {
    const size_t before = content.size();
    content.resize(before + kStep);
    got = file.read(content.data() + before, kStep);
    content.resize(before + got);
    if (content.size() > limit) {
      fail(ErrorKind::too_large, "file_too_large", "{path} is over the limit of {limit} bytes.", path.string(), limit);
    }
  }
  return content;
}

void write_file(const fs::path& path, std::string_view content, unsigned mode) {
  AtomicFile file(path, mode);
  file.write(content);
  file.commit();
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_on_file("create", path, error.value());
}

bool is_partial(const fs::path& path) { return path.filename().string().starts_with(kPartialPrefix); }

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    paths.push_back(at->path());
  }
  const bool missing = error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory;
  if (error && !missing) fail_on_file("read", folder, error.value());
  std::ranges::sort(paths);
  return paths;
}

int64_t tree_bytes(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return 0;
  if (!S_ISDIR(status.st_mode)) return S_ISREG(status.st_mode) ? status.st_size : 0;
  int64_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator at(path, error), end; !error && at != end; at.increment(error)) {
    bytes += tree_bytes(at->path());
  }
  return bytes;
}

int64_t remove_tree(const fs::path& path) {
  const int64_t bytes = tree_bytes(path);
  std::error_code error;
  fs::remove_all(path, error);
  return error ? bytes - tree_bytes(path) : bytes;
}

bool remove_file(const fs::path& path) {
  std::error_code error;
  const bool removed = fs::remove(path, error);
  if (error) fail_on_file("delete", path, error.value());
  return removed;
}

void check_format_version(int64_t version, int64_t newest, const fs::path& path) {
  if (version <= newest) return;
  fail(ErrorKind::damaged, "newer_format",
       "{path} has format version {version}, and this spikefit reads up to {newest}. Upgrade spikefit.", path.string(),
       version, newest);
}

}  // namespace spikefit
