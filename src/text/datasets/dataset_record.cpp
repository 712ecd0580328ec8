#include "text/datasets/dataset_record.h"

#include "base/error.h"

namespace spikefit::text {

bool has_file(const fs::path& home, std::string_view id, std::string_view name) {
  std::error_code ignored;
  return is_hexadecimal(id) && fs::exists(datasets_folder(home) / id / name, ignored);
}

Record::Values values_of(const Reading& reading) {
  return {{"files", reading.files},
          {"fields", reading.fields},
          {"empty_records", reading.empty_records},
          {"left_out_files", reading.left_out_files},
          {"left_out", reading.left_out},
          {"validation_id", reading.validation_id}};
}

Reading reading_in(const Record& record) {
  return {record.number("files"),          record.string("fields"),   record.number("empty_records"),
          record.number("left_out_files"), record.string("left_out"), record.string("validation_id")};
}

std::optional<Dataset> read_dataset(const fs::path& home, std::string_view id) {
  if (!is_hexadecimal(id)) return std::nullopt;
  const fs::path path = datasets_folder(home) / id / kDatasetRecord;
  const bool added = has_file(home, id, kAddedMark);
  const auto record = Record::read(path);
  if (!record && added) fail(ErrorKind::damaged, "record_missing", "{path} is missing.", path.string());
  if (!record) return std::nullopt;
  if (!record->string("digest").starts_with(id)) {
    fail(ErrorKind::damaged, "record_of_another", "{path} is damaged: its digest is not its folder's.", path.string());
  }
  const bool is_version_1 = record->number("format_version") < 2;
  return Dataset{.id = std::string(id),
                 .digest = record->string("digest"),
                 .name = record->string("name"),
                 .bytes = record->number("bytes"),
                 .stored_bytes = record->number("stored_bytes"),
                 .documents = record->number("documents"),
                 .preview = record->string("preview"),
                 .created = record->number("created"),
                 .sample = record->number("sample") != 0,
                 .origin = added          ? Origin::added
                           : is_version_1 ? Origin::unknown
                                          : Origin::copied,
                 .reading = is_version_1 ? Reading() : reading_in(*record)};
}

void write_dataset(const fs::path& home, Dataset& dataset, Use use) {
  try {
    const std::optional<Dataset> stored = read_dataset(home, dataset.id);
    if (stored && stored->origin != Origin::copied && use != Use::keep) {
      dataset.origin = stored->origin;
      return;
    }
  } catch (const Error& error) {
    if (!can_be_replaced(error)) throw;
  }
  Record::Values values = values_of(dataset.reading);
  values.insert({{"digest", dataset.digest},
                 {"name", dataset.name},
                 {"bytes", dataset.bytes},
                 {"stored_bytes", dataset.stored_bytes},
                 {"documents", dataset.documents},
                 {"preview", dataset.preview},
                 {"created", dataset.created},
                 {"sample", int64_t{dataset.sample}}});
  // The mark comes after the record, since a mark with no record shows as a damaged dataset.
  Record::write(datasets_folder(home) / dataset.id / kDatasetRecord, values);
  if (use == Use::keep) mark_added(home, dataset.id);
  dataset.origin = has_file(home, dataset.id, kAddedMark) ? Origin::added : Origin::copied;
}

}  // namespace spikefit::text
