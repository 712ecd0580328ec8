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

}  // namespace

int64_t clean_caches(const fs::path& home, const std::set<std::string>& datasets,
                     const std::set<std::string>& tokenizers) {
  int64_t freed = 0;
  const auto sweep = [&](const fs::path& folder, const auto& is_unused) {
    for (const fs::path& path : entries_of(folder)) {
      if (is_partial(path) ? is_stale(path) : is_unused(path)) freed += remove_counting(path);
    }
  };
  const auto has_record = [&](const fs::path& id) { return fs::exists(datasets_folder(home) / id / kDatasetRecord); };

  sweep(datasets_folder(home), [&](const fs::path& folder) {
    const std::string id = folder.filename();
    if (!is_hexadecimal(id)) return false;
    if (!has_record(id)) return is_stale(folder);
    sweep(folder, [&](const fs::path& file) { return file.extension() == ".tokens" && !datasets.contains(id); });
    return false;
  });
  sweep(sources_folder(home), [&](const fs::path& path) {
    const auto record = Record::read(path);
    return record && !has_record(record->string("dataset"));
  });

  std::set<std::string> needed = tokenizers;
  for (const TokenizerInfo& named : list_tokenizers(home)) needed.insert(named.digest);
  sweep(tokenizers_folder(home), [](const fs::path&) { return false; });
  sweep(pinned_folder(home), [&](const fs::path& folder) {
    return !needed.contains(folder.filename()) && (fs::exists(folder / kTokenizerRecord) || is_stale(folder));
  });
  return freed;
}

}  // namespace spikefit::text
