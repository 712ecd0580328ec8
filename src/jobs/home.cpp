#include "jobs/home.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"

namespace spikefit::jobs {
namespace {

fs::path variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path user_folder() {
  if (fs::path folder = variable("HOME"); !folder.empty()) return folder;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwuid_r(::geteuid(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) fail_uncoded(ErrorKind::io, "This user has no home folder; set SPIKEFIT_HOME.");
  return found->pw_dir;
}

}  // namespace

fs::path home_path() {
  if (const fs::path given = variable("SPIKEFIT_HOME"); !given.empty()) {
    const fs::path path = fs::absolute(given);
    return path.has_filename() ? path : path.parent_path();
  }
  const fs::path data = variable("XDG_DATA_HOME");
  return (data.is_absolute() ? data : user_folder() / ".local/share") / "spikefit";
}

fs::path make_home() {
  fs::path home = home_path();
  make_folder(home.parent_path());
  if (::mkdir(home.c_str(), 0700) == 0) return home;
  if (errno != EEXIST) fail_on_file("create", home);
  std::error_code error;
  if (!fs::is_directory(home, error)) fail_on_file("use", home, ENOTDIR);
  // An empty folder was made for us. One with files in it may be shared on purpose.
  if (fs::is_empty(home, error)) fs::permissions(home, fs::perms::owner_all, error);
  return home;
}

int64_t tree_bytes(const fs::path& path) {
  const auto size = [](const fs::path& file) {
    struct stat status{};
    return ::lstat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
  };
  int64_t bytes = size(path);
  std::error_code error;
  for (fs::recursive_directory_iterator at(path, error), end; !error && at != end; at.increment(error)) {
    bytes += size(at->path());
  }
  return bytes;
}

int64_t remove_tree(const fs::path& path) {
  const int64_t bytes = tree_bytes(path);
  // NFS keeps a folder whose files another process has open. A later `clean` finds it.
  std::error_code error;
  fs::remove_all(path, error);
  return error ? bytes - tree_bytes(path) : bytes;
}

}  // namespace spikefit::jobs
