#include <chrono>

#include "text/datasets/token_file.h"
#include "text/store.h"
#include "text/tokenizers/tokenizer_cache.h"

namespace spikefit::text {
namespace {

// Another process, perhaps on another host, may be at work on anything newer.
bool is_stale(const fs::path& path) {
  std::error_code error;
  const auto written = fs::last_write_time(path, error);
  return !error && fs::file_time_type::clock::now() - written > std::chrono::hours(1);
}

// Whether a record in the sources folder is damaged, or names a dataset that is gone.
bool is_dead_source(const fs::path& home, const fs::path& path) try {
  const auto record = Record::read(path);
  return record && !fs::exists(datasets_folder(home) / record->string("dataset") / kDatasetRecord);
} catch (const Error&) {
  return true;
}

}  // namespace

std::vector<fs::path> unused_caches(const fs::path& home, const std::set<std::string>& datasets,
                                    const std::set<std::string>& tokenizers) {
  std::vector<fs::path> unused;
  const auto sweep = [&](const fs::path& folder, const auto& is_unused) {
    for (const fs::path& path : entries_of(folder)) {
      if (is_partial(path) ? is_stale(path) : is_unused(path)) unused.push_back(path);
    }
  };

  sweep(datasets_folder(home), [&](const fs::path& folder) {
    const std::string id = folder.filename();
    if (!is_hexadecimal(id)) return false;
    const bool needed = datasets.contains(id);
    if (!fs::exists(folder / kDatasetRecord) && !fs::exists(folder / kAddedMark)) return !needed && is_stale(folder);
    sweep(folder, [&](const fs::path& file) {
      return !needed && (file.extension() == ".tokens" || file.stem().extension() == ".tokens");
    });
    return false;
  });
  sweep(sources_folder(home), [&](const fs::path& path) { return is_dead_source(home, path); });

  std::set<std::string> needed = tokenizers;
  bool all_known = true;  // A name whose record is damaged may stand for any of the stored tokenizers.
  for (const TokenizerInfo& named : list_tokenizers(home)) {
    needed.insert(named.digest);
    all_known = all_known && !(named.damage && named.digest.empty());
  }
  sweep(tokenizers_folder(home), [](const fs::path&) { return false; });
  sweep(pinned_folder(home), [&](const fs::path& folder) {
    if (!all_known || needed.contains(folder.filename())) return false;
    return fs::exists(folder / kTokenizerRecord) || is_stale(folder);
  });
  return unused;
}

}  // namespace spikefit::text
