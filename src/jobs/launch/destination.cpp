#include "jobs/launch/destination.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"

namespace spikefit::jobs {
namespace {

fs::path hidden_in(const fs::path& folder) { return folder / (".partial-" + random_hex(8)); }

// What an interrupted export left does not count.
bool holds_files(const fs::path& folder) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!is_partial(entry.path())) return true;
  }
  return false;
}

std::string occupied(const fs::path& out) {
  return fmt::format("{} already holds files, and spikefit never overwrites them.", out.string());
}

}  // namespace

fs::path check_destination(const fs::path& out) {
  const auto refuse = [&](int code) {
    throw InvalidRequest(
        "out", fmt::format("Cannot write the model to {}: {}.", out.string(), std::generic_category().message(code)));
  };
  if (out.empty()) throw InvalidRequest("out", "The folder for the model has no name.");
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(out), error);
  if (error) refuse(error.value());
  if (!path.has_filename()) path = path.parent_path();
  if (holds_files(path)) throw InvalidRequest("out", occupied(out));

  fs::path existing = path;
  for (struct stat status{}; ::lstat(existing.c_str(), &status) != 0; existing = existing.parent_path()) {
    if (errno != ENOENT) refuse(errno);
  }
  // Permissions alone do not tell of read-only mounts, quotas or NFS's own rules.
  const fs::path probe = hidden_in(existing);
  if (::mkdir(probe.c_str(), 0700) != 0) refuse(errno);
  ::rmdir(probe.c_str());
  return path;
}

bool is_exported(const fs::path& model, const fs::path& out) {
  try {
    const ModelFolder there(out);
    const std::string manifest = there.file_names().back();
    there.verify();
    return sha256_of_file(out / manifest) == sha256_of_file(model / manifest);
  } catch (const Error&) {
    return false;
  }
}

void export_model(const ModelFolder& model, const fs::path& out) {
  if (is_exported(model.path(), out)) return;
  if (!fs::is_directory(out)) {
    make_folder(out.parent_path());
    return model.copy_to(out);
  }
  // A folder that exists stays itself: it may be a mount point, or some shell's working directory.
  const AtomicFolder scratch(out / "model");
  const fs::path copy = scratch.staging() / "model";
  model.copy_to(copy);
  if (holds_files(out)) throw Error(ErrorKind::conflict, occupied(out));
  for (const std::string& name : model.file_names()) {
    if (::rename((copy / name).c_str(), (out / name).c_str()) != 0) fail_on_file("write", out / name);
  }
}

}  // namespace spikefit::jobs
