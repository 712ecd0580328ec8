#include "jobs/launch/destination.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "train/model_folder/files.h"

namespace spikefit::jobs {
namespace {

fs::path hidden_in(const fs::path& folder) { return folder / (".partial-" + random_hex(8)); }

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code ignored;
  return fs::is_regular_file(fs::symlink_status(one, ignored)) && fs::is_regular_file(other, ignored) &&
         fs::file_size(one, ignored) == fs::file_size(other, ignored) && sha256_of_file(one) == sha256_of_file(other);
}

// An interrupted export leaves a hidden folder, and perhaps some of the model's own files, but never its manifest.
bool holds_other_files(const fs::path& folder, const fs::path& model) {
  std::error_code error;
  return std::ranges::any_of(fs::directory_iterator(folder, error), [&](const fs::path& path) {
    const bool ours = !model.empty() && path.filename() != kManifestName && is_same_file(path, model / path.filename());
    return !ours && !is_partial(path);
  });
}

Message occupied(const fs::path& out) {
  return message("out_occupied", "{path} already holds files, and spikefit never overwrites them.", out.string());
}

// Gives `out` the files of these names, which `write_folder` writes as a new folder.
void fill(const fs::path& out, const ModelFolder& model, const std::vector<std::string>& names,
          const std::function<void(const fs::path&)>& write_folder) {
  if (!fs::is_directory(out)) {
    make_folder(out.parent_path());
    return write_folder(out);
  }
  // A folder that exists is filled, not replaced: it may be a mount point, or some shell's working directory.
  for (const fs::path& path : entries_of(out)) {
    if (is_partial(path)) remove_tree(path);
  }
  const AtomicFolder scratch(out / "model");
  const fs::path copy = scratch.staging() / "model";
  write_folder(copy);
  if (holds_other_files(out, model.path())) throw Error(ErrorKind::conflict, occupied(out));
  for (const std::string& name : names) {
    if (::rename((copy / name).c_str(), (out / name).c_str()) != 0) fail_on_file("write", out / name);
  }
}

}  // namespace

fs::path check_destination(const fs::path& out, const fs::path& model) {
  const auto refuse = [&](int code) {
    fail_field("out", "out_unwritable", "Cannot write the model to {path}: {cause}.", out.string(),
               std::generic_category().message(code));
  };
  if (out.empty()) fail_field("out", "out_empty", "The folder for the model has no name.");
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(out), error);
  if (error) refuse(error.value());
  if (!path.has_filename()) path = path.parent_path();
  if (holds_other_files(path, model)) throw InvalidRequest("out", occupied(out));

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
    there.verify();
    return is_same_file(out / kManifestName, model / kManifestName);
  } catch (const Error&) {
    return false;
  }
}

void export_model(const ModelFolder& model, const fs::path& out) {
  if (is_exported(model.path(), out)) return;
  fill(out, model, model.file_names(), [&](const fs::path& folder) { model.copy_to(folder); });
}

void export_weights(const ModelFolder& model, const Attachments& files, const fs::path& out) {
  std::vector<std::string> names = {model_files::kWeights};
  for (const auto& [name, content] : files) names.push_back(name);
  fill(out, model, names, [&](const fs::path& folder) {
    AtomicFolder output(folder);
    AtomicFile weights(output.staging() / model_files::kWeights);
    model.stream(model_files::kWeights, [&](std::string_view piece) { weights.write(piece); });
    weights.commit();
    for (const auto& [name, content] : files) write_file(output.staging() / name, content);
    output.commit();
  });
}

}  // namespace spikefit::jobs
