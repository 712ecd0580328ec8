#include "jobs/home.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "text/store.h"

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
  if (found == nullptr) fail(ErrorKind::io, "no_home_folder", "This user has no home folder; set SPIKEFIT_HOME.");
  return found->pw_dir;
}

constexpr size_t kIdDigits = 12;
constexpr std::string_view kImported = "-imported";
constexpr mode_t kGroupAndOthers = S_IRWXG | S_IRWXO;

void close_to_others(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || status.st_uid != ::geteuid()) return;
  // A file system that has no modes refuses this, and is usable all the same.
  if ((status.st_mode & kGroupAndOthers) != 0) ::chmod(path.c_str(), status.st_mode & ALLPERMS & ~kGroupAndOthers);
}

// Another account's folder, one such as /tmp, and the user's own home folder have other uses, and keep their mode.
bool has_other_uses(const fs::path& home, const struct stat& status) {
  std::error_code ignored;
  return status.st_uid != ::geteuid() || (status.st_mode & S_ISVTX) != 0 ||
         fs::equivalent(home, variable("HOME"), ignored);
}

// Makes, or closes, each entry that holds users' text or what was made from it.
void close_entries(const fs::path& home) {
  for (const fs::path& folder :
       {jobs_folder(), models_folder(), text::datasets_folder(home), text::tokenizers_folder(home)}) {
    ::mkdir(folder.c_str(), 0700);
    close_to_others(folder);
  }
  // It is not opened, because closing it again would drop the locks that SQLite holds on it in this process.
  ::mknod(store_path().c_str(), S_IFREG | 0600, 0);
  close_to_others(store_path());
  close_to_others(store_path().native() + "-journal");
}

bool has_digits_after(std::string_view prefix, std::string_view name) {
  return name.size() == prefix.size() + kIdDigits && name.starts_with(prefix) &&
         text::is_hexadecimal(name.substr(prefix.size()));
}

std::vector<std::string> ids_in(const fs::path& folder, bool (*is_id)(std::string_view)) {
  std::vector<std::string> ids;
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) return ids;
  for (const fs::path& path : entries_of(folder)) {
    if (is_id(path.filename().native()) && fs::is_directory(path, ignored)) ids.push_back(path.filename());
  }
  return ids;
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
  struct stat status{};
  if (::stat(home.c_str(), &status) != 0) fail_on_file("use", home);
  if (!S_ISDIR(status.st_mode)) fail_on_file("use", home, ENOTDIR);
  if ((status.st_mode & kGroupAndOthers) != 0)
    has_other_uses(home, status) ? close_entries(home) : close_to_others(home);
  return home;
}

bool is_job_id(std::string_view name) { return has_digits_after("job-", name); }

bool is_imported_model_id(std::string_view name) {
  return name.ends_with(kImported) && has_digits_after("model-", name.substr(0, name.size() - kImported.size()));
}

std::string imported_model_id(std::string_view digits) {
  return std::string("model-").append(digits.substr(0, kIdDigits)).append(kImported);
}

bool is_model_id(std::string_view name) {
  if (is_imported_model_id(name)) return true;
  const size_t step = name.find("-step");
  return has_digits_after("model-", name.substr(0, step)) &&
         (step == name.npos ||
          name.find_first_not_of("0123456789", step + std::string_view("-step").size()) == name.npos);
}

std::vector<std::string> job_folder_ids() { return ids_in(jobs_folder(), is_job_id); }
std::vector<std::string> model_folder_ids() { return ids_in(models_folder(), is_model_id); }

}  // namespace spikefit::jobs
