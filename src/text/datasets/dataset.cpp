#include "text/datasets/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/spelling.h"
#include "text/datasets/dataset_record.h"
#include "text/read/inputs.h"
#include "text/store.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

// What a file in the sources folder remembers of the last time that some files were read.
Record::Values source_values(const Dataset& dataset) {
  Record::Values values = values_of(dataset.reading);
  values.insert({{"dataset", dataset.id}, {"name", dataset.name}});
  return values;
}

// Fails unless the dataset's text passes the check that this use asks for.
Dataset find_usable(const fs::path& home, std::string_view id, Use use) {
  Dataset dataset = find_dataset(home, id);
  open_stored_text(home, dataset, use == Use::keep ? Check::whole : Check::quick);
  return dataset;
}

// The dataset that the same files gave before, unless it or its validation split is gone or damaged.
std::optional<Dataset> remembered(const fs::path& home, const fs::path& source_path, Use use) try {
  const auto source = Record::read(source_path);
  if (!source) return std::nullopt;
  Dataset dataset = find_usable(home, source->string("dataset"), use);
  dataset.name = source->string("name");
  dataset.reading = reading_in(*source);
  const std::string& validation_id = dataset.reading.validation_id;
  if (!validation_id.empty()) find_usable(home, validation_id, use);
  if (use == Use::keep) {
    mark_added(home, validation_id);
    write_dataset(home, dataset, use);
  }
  return dataset;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Dataset add_dataset(const fs::path& home, const std::vector<fs::path>& paths, const ReadOptions& options, Use use) {
  if (paths.empty()) fail(ErrorKind::invalid_request, "no_files", "A dataset needs at least one file.");
  check_options(options);
  const std::vector<Input> inputs = list_inputs(paths);
  const std::optional<std::string> unchanged = fingerprint(inputs, options, use);
  const fs::path source_path = sources_folder(home) / (unchanged.value_or("") + ".json");
  if (auto known = unchanged ? remembered(home, source_path, use) : std::nullopt) return *std::move(known);

  const std::string others = paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "";
  CorpusReader reader(home, input_label(paths[0]) + others, options, use, kNoLimit);
  for (const Input& input : inputs) read_input(input, datasets_folder(home), reader);
  Dataset dataset = reader.commit();
  if (unchanged) Record::write(source_path, source_values(dataset));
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
  if (spool_.size() + static_cast<int64_t>(bytes) > limit_) {
    fail(ErrorKind::too_large, "upload_too_large", "The upload is over the limit of {limit} bytes.",
         with_commas(limit_));
  }
  spool_.write(data, bytes);
}

Dataset Upload::finish() {
  CorpusReader reader(home_, name_, options_, Use::keep, limit_);
  reader.read(spool_.since(0, name_, printable(name_)));
  return reader.commit();
}

void mark_added(const fs::path& home, std::string_view id) {
  if (has_file(home, id, kDatasetRecord) && !has_file(home, id, kAddedMark)) {
    write_file(datasets_folder(home) / id / kAddedMark, "");
  }
}

Dataset find_dataset(const fs::path& home, std::string_view id) {
  if (auto dataset = read_dataset(home, id)) return *std::move(dataset);
  fail(ErrorKind::not_found, "no_such_dataset", "There is no dataset '{id}'.", printable(id));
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
