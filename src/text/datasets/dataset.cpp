#include "text/datasets/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "text/read/inputs.h"
#include "text/store.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

bool has_file(const fs::path& home, std::string_view id, std::string_view name) {
  std::error_code ignored;
  return is_hexadecimal(id) && fs::exists(datasets_folder(home) / id / name, ignored);
}

std::optional<Dataset> read_dataset(const fs::path& home, std::string_view id) {
  if (!is_hexadecimal(id)) return std::nullopt;
  const fs::path path = datasets_folder(home) / id / kDatasetRecord;
  const bool added = has_file(home, id, kAddedMark);
  const auto record = Record::read(path);
  if (!record && added) fail(ErrorKind::damaged, "record_missing", "{path} is missing.", path.string());
  if (!record) return std::nullopt;
  Dataset dataset{std::string(id),           record->string("digest"),     record->string("name"),
                  record->number("bytes"),   record->number("documents"),  record->string("preview"),
                  record->number("created"), record->number("sample") != 0};
  dataset.origin = added ? Origin::added : record->number("format_version") < 2 ? Origin::unknown : Origin::copied;
  return dataset;
}

// The dataset that a fingerprint's record names, if it is still there and whole.
std::optional<Dataset> remembered(const fs::path& home, const fs::path& record_path) try {
  const auto record = Record::read(record_path);
  auto dataset = record ? read_dataset(home, record->string("dataset")) : std::nullopt;
  if (dataset) open_stored_text(home, *dataset);
  return dataset;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Dataset add_dataset(const fs::path& home, const std::vector<fs::path>& paths, const ReadOptions& options, Use) {
  if (paths.empty()) fail_uncoded(ErrorKind::invalid_request, "A dataset needs at least one file.");
  check_options(options);
  const std::vector<fs::path> files = list_inputs(paths);
  const std::optional<std::string> unchanged = fingerprint(files, options);
  const fs::path record = sources_folder(home) / (unchanged.value_or("") + ".json");
  if (auto known = unchanged ? remembered(home, record) : std::nullopt) return *std::move(known);

  const std::string others = paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "";
  DatasetWriter writer(home, input_label(paths[0]) + others, kNoLimit);
  CorpusReader reader(options, datasets_folder(home), kNoLimit, writer);
  for (const fs::path& file : files) read_input(file, datasets_folder(home), reader);
  Dataset dataset = writer.commit();
  if (unchanged) Record::write(record, {{"dataset", dataset.id}});
  return dataset;
}

Upload::Upload(fs::path home, std::string name, ReadOptions options, int64_t limit)
    : home_(std::move(home)),
      name_(name.empty() ? "upload" : std::move(name)),
      options_(std::move(options)),
      limit_(limit),
      spool_(datasets_folder(home_)) {
  check_options(options_);
}

void Upload::write(const void* data, size_t bytes) {
  check_limit(spool_.size() + static_cast<int64_t>(bytes), limit_, "The upload", "");
  spool_.write(data, bytes);
}

Dataset Upload::finish() {
  DatasetWriter writer(home_, name_, limit_);
  CorpusReader(options_, datasets_folder(home_), limit_, writer).read(spool_.since(0, name_, printable(name_)));
  return writer.commit();
}

void mark_added(const fs::path& home, std::string_view id) {
  if (has_file(home, id, kDatasetRecord) && !has_file(home, id, kAddedMark)) {
    write_file(datasets_folder(home) / id / kAddedMark, "");
  }
}

Dataset find_dataset(const fs::path& home, std::string_view id) {
  if (auto dataset = read_dataset(home, id)) return *std::move(dataset);
  fail_uncoded(ErrorKind::not_found, "There is no dataset '{}'.", printable(id));
}

std::vector<Dataset> list_datasets(const fs::path& home) {
  std::vector<Dataset> datasets;
  for (const fs::path& folder : entries_of(datasets_folder(home))) {
    const std::string id = folder.filename();
    try {
      if (auto dataset = read_dataset(home, id)) datasets.push_back(*std::move(dataset));
    } catch (const Error& error) {
      const Origin origin = has_file(home, id, kAddedMark) ? Origin::added : Origin::unknown;
      datasets.push_back({.id = id, .origin = origin, .damage = error.message()});
    }
  }
  std::ranges::sort(datasets, std::greater(), [](const Dataset& one) { return std::tie(one.created, one.id); });
  return datasets;
}

int64_t delete_dataset(const fs::path& home, std::string_view id) {
  // The record is not read, so that a damaged dataset can be deleted too.
  const fs::path folder = datasets_folder(home) / id;
  if (!has_file(home, id, kDatasetRecord) && !has_file(home, id, kAddedMark)) find_dataset(home, id);
  const int64_t record_bytes = tree_bytes(folder / kDatasetRecord);
  remove_file(folder / kAddedMark);
  remove_file(folder / kDatasetRecord);
  return record_bytes + remove_tree(folder);
}

}  // namespace spikefit::text
