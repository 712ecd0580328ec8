#include "jobs/store/imports.h"

#include <optional>

#include "base/error.h"
#include "base/hash.h"
#include "base/spelling.h"
#include "jobs/home.h"
#include "jobs/locks.h"
#include "jobs/store/models.h"
#include "text/datasets/dataset.h"
#include "text/modules/modules.h"
#include "text/utf8.h"
#include "train/model_folder/import.h"

namespace spikefit::jobs {
namespace {

constexpr int kMaxTarEntries = 10'000;

// A hidden folder beside the models, which goes when this does. `clean` removes one that a killed process left.
class Scratch {
 public:
  Scratch() : lease_(lease_home()), folder_(made_models_folder() / "import") {}
  const fs::path& path() const { return folder_.staging(); }

 private:
  static fs::path made_models_folder() {
    make_folder(models_folder());
    return models_folder();
  }

  Descriptor lease_;
  AtomicFolder folder_;
};

// Writes the tar's model files into `folder`, under their own names and with no folder above them. No other part of an
// entry's path is used, and no link is made.
void unpack(const text::Source& tar, const fs::path& folder) {
  constexpr size_t kMagicOffset = 257;
  if (const std::string head = tar.head(kMagicOffset + 5); !head.ends_with("ustar") || head.size() <= kMagicOffset) {
    tar.refuse("not_a_model_tar", "{file} is not a tar file. If it is compressed, unpack it and import the folder.");
  }
  require_room(folder, tar.size);
  std::optional<AtomicFile> entry_file;
  const auto file = [&]() -> AtomicFile& { return entry_file ? *entry_file : entry_file.emplace(folder / "entry"); };
  int64_t unpacked = 0;
  const auto write = [&](std::string_view bytes) {
    unpacked += std::ssize(bytes);
    if (unpacked > tar.size) tar.refuse("model_tar_expands", "{file} unpacks to more than its own size.");
    file().write(bytes);
  };
  int entries = 0;
  const auto finish = [&](const text::ArchivesModule::Entry& entry) {
    if (++entries > kMaxTarEntries) {
      tar.refuse("model_tar_too_long", "{file} has over {limit} entries.", with_commas(kMaxTarEntries));
    }
    const std::string name = fs::path(entry.path).filename();
    if (is_imported_file(name)) {
      if (entry.kind != text::ArchivesModule::Entry::Kind::file) {
        tar.refuse("model_tar_has_link", "In {file}, {name} is not a plain file.", name);
      }
      if (fs::exists(folder / name)) {
        tar.refuse("model_tar_repeats", "{file} holds more than one {name}. Import one model at a time.", name);
      }
      file().commit_as(folder / name);
    }
    entry_file.reset();
  };
  text::module_table<text::ArchivesModule>().unpack(tar, write, finish);
}

bool is_whole(const fs::path& folder) try {
  ModelFolder(folder).verify();
  return true;
} catch (const Error&) {
  return false;
}

// Moves a checked model folder to its place, unless the same model is there already.
std::string place(const fs::path& checked) {
  const std::string digest = sha256_of_file(checked / kManifestName);
  std::string model_id = imported_model_id(digest);
  if (is_whole(model_folder(model_id))) {
    if (sha256_of_file(model_folder(model_id) / kManifestName) == digest) return model_id;
    model_id = imported_model_id(random_hex(digest.size() / 2));
  }
  const fs::path folder = model_folder(model_id);
  remove_tree(folder);
  std::error_code error;
  fs::rename(checked, folder, error);
  if (error) fail_on_file("write", folder, error.value());
  return model_id;
}

ModelSummary import_folder(const ForeignFolder& from, const Scratch& scratch) {
  const fs::path checked = scratch.path() / "checked";
  make_folder(checked);
  std::vector<std::string> changed;
  try {
    changed = copy_checked(from, checked);
  } catch (const Error& error) {
    // The fault is in what the caller gave, and not in anything that is stored here.
    throw Error(error.kind() == ErrorKind::damaged ? ErrorKind::invalid_request : error.kind(), error.message());
  }
  Database store(Database::IfMissing::create);
  ModelSummary model;
  // The transaction makes imports of one model take turns.
  store.transaction([&] {
    model = summary_from_folder(place(checked));
    model.changed_files = changed;
    unregister_model(store, model.model_id);
    register_model(store, model);
  });
  return model;
}

}  // namespace

ModelSummary import_path(const fs::path& path, bool edited) {
  const std::string label = text::printable(path.native());
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  if (!is_folder && !fs::is_regular_file(path, ignored)) {
    fail(ErrorKind::not_found, "nothing_to_import", "There is no model folder or tar file at {path}.", label);
  }
  const Scratch scratch;
  if (is_folder) return import_folder({path, label, true}, scratch);
  const InputFile tar(path);
  unpack({tar.descriptor(), 0, tar.size(), path.filename(), label}, scratch.path());
  return import_folder({scratch.path(), label, edited}, scratch);
}

ModelSummary import_upload(const TarBody& body, bool edited) {
  const std::string label = "model.tar";
  const Scratch scratch;
  {
    text::Spool spool(scratch.path());
    body([&](std::string_view bytes) {
      const int64_t size = spool.size() + std::ssize(bytes);
      if (size > text::kMaxUploadBytes) {
        fail(ErrorKind::too_large, "upload_too_large", "The upload is over the limit of {limit} bytes.",
             with_commas(text::kMaxUploadBytes));
      }
      // At each new MiB, there must still be room to unpack what has come.
      if (size >> 20 != spool.size() >> 20) require_room(scratch.path(), size);
      spool.write(bytes.data(), bytes.size());
    });
    unpack(spool.since(0, label, label), scratch.path());
  }
  return import_folder({scratch.path(), label, edited}, scratch);
}

}  // namespace spikefit::jobs
