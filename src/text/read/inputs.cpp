#include "text/read/inputs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "text/read/layout.h"
#include "text/store.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kSmallestRemembered = int64_t{16} << 20;

[[noreturn]] void refuse_unreadable(const fs::path& path, int code = errno) {
  fail(ErrorKind::invalid_request, "input_unreadable", "Cannot read {file}: {cause}.", input_label(path),
       std::strerror(code));
}

struct OpenInput {
  // The file is opened even if only its times are wanted, since that makes NFS refresh them.
  explicit OpenInput(const fs::path& path)
      : file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!file || ::fstat(file.get(), &status) != 0) refuse_unreadable(path);
  }
  Descriptor file;
  struct stat status{};
};

// Links are followed. The kernel ends a cycle of them with an error.
void add_files(const fs::path& folder, const std::string& prefix, std::vector<std::string>& files) {
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator(); next.increment(error)) {
    const fs::path& path = next->path();
    if (is_clutter(path.filename())) continue;
    const fs::file_type type = next->status(error).type();
    if (error) refuse_unreadable(path, error.value());
    if (type == fs::file_type::directory) {
      add_files(path, prefix + path.filename().native() + "/", files);
    } else if (type == fs::file_type::regular) {
      files.push_back(prefix + path.filename().native());
    } else {
      fail(ErrorKind::invalid_request, "folder_holds_special_file", "{file} is a pipe, socket or device, not a file.",
           input_label(path));
    }
  }
  if (error) refuse_unreadable(folder, error.value());
}

std::chrono::nanoseconds since_1970(const timespec& time) { return time.tv_sec * 1s + time.tv_nsec * 1ns; }

void read_one(const fs::path& path, const fs::path& scratch, CorpusReader& reader) {
  const OpenInput input(path);
  const int file = input.file.get();
  if (path != "-" && S_ISREG(input.status.st_mode) && input.status.st_size > 0) {
    return reader.read({file, 0, input.status.st_size, path.filename(), input_label(path)});
  }
  if (S_ISBLK(input.status.st_mode) || (S_ISCHR(input.status.st_mode) && path != "-" && ::isatty(file) == 0)) {
    fail(ErrorKind::invalid_request, "input_is_device", "{file} is a device, not a file of text.", input_label(path));
  }
  Spool spool(scratch);
  std::string block(size_t{64} << 10, '\0');
  while (const ssize_t got = ::read(file, block.data(), block.size())) {
    if (got < 0 && errno != EINTR) refuse_unreadable(path);
    if (got > 0) spool.write(block.data(), static_cast<size_t>(got));
  }
  reader.read(spool.since(0, path.filename(), input_label(path)));
}

}  // namespace

std::string input_label(const fs::path& path) { return path == "-" ? "standard input" : printable(path.native()); }

std::vector<Input> list_inputs(const std::vector<fs::path>& paths) {
  std::vector<Input> inputs;
  for (const fs::path& path : paths) {
    std::error_code error;
    Input& input = inputs.emplace_back(Input{path, path != "-" && fs::is_directory(path, error), {}});
    if (error) refuse_unreadable(path, error.value());
    if (input.is_folder) add_files(path, "", input.files);
    std::ranges::sort(input.files);
  }
  return inputs;
}

std::optional<std::string> fingerprint(const std::vector<Input>& inputs, const ReadOptions& options, Use use) {
  Sha256 hash;
  hash.add(fmt::format("{} {} {:?} {:?} {:?}", SPIKEFIT_VERSION, kFormatVersion, options.encoding, options.text_field,
                       options.delimiter));
  // These two uses take the same splits.
  hash.add(std::to_string(static_cast<int>(use == Use::keep ? Use::train : use)));
  std::vector<fs::path> files;
  for (const Input& input : inputs) {
    hash.add(fmt::format("{:?}", fs::absolute(input.path).native()));
    if (!input.is_folder) files.push_back(input.path);
    for (const std::string& file : input.files) files.push_back(input.path / file);
  }
  int64_t bytes = 0;
  std::chrono::nanoseconds newest{};
  for (const fs::path& path : files) {
    if (std::error_code ignored; path == "-" || !fs::is_regular_file(path, ignored)) return std::nullopt;
    const struct stat status = OpenInput(path).status;
    // No program can set the change time back, as one can the modification time.
    hash.add(fmt::format("{:?} {} {} {} {} {}", fs::absolute(path).native(), status.st_dev, status.st_ino,
                         status.st_size, since_1970(status.st_mtim).count(), since_1970(status.st_ctim).count()));
    bytes += status.st_size;
    newest = std::max(newest, since_1970(status.st_ctim));
  }
  if (bytes < kSmallestRemembered) return std::nullopt;
  // An edit within the same tick of the file system's clock would leave the times as they are, so let that tick pass
  // before anything is read.
  const auto tick = newest % 1s == 0s ? 2000ms : 25ms;
  if (std::chrono::system_clock::now().time_since_epoch() - newest < tick) std::this_thread::sleep_for(tick);
  return hash.finish();
}

void read_input(const Input& input, const fs::path& scratch, CorpusReader& reader) {
  if (!input.is_folder) return read_one(input.path, scratch, reader);
  reader.read_each(input.files, input_label(input.path),
                   [&](size_t at) { read_one(input.path / input.files[at], scratch, reader); });
}

}  // namespace spikefit::text
