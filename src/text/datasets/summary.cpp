#include "base/message.h"
#include "base/spelling.h"
#include "text/datasets/dataset.h"

namespace spikefit::text {
namespace {

Message contents_of(const Dataset& dataset) {
  const Reading& reading = dataset.reading;
  const std::string documents = with_commas(dataset.documents);
  const std::string bytes = with_commas(dataset.bytes);
  if (reading.files == 0) {
    return message("text_stored", "{name} (documents: {documents}; bytes: {bytes})", dataset.name, documents, bytes);
  }
  const std::string files = with_commas(reading.files);
  if (reading.fields.empty()) {
    return message("text_of_files", "{name} (files: {files}; documents: {documents}; bytes: {bytes})", dataset.name,
                   files, documents, bytes);
  }
  return message("text_of_records", "{name} (files: {files}; field: {field}; documents: {documents}; bytes: {bytes})",
                 dataset.name, files, reading.fields, documents, bytes);
}

Message joined(const Message& first, const Message& second) {
  return message("two_sentences", "{first} {second}", first, second);
}

Message with_left_out(Message line, const Reading& reading) {
  if (reading.left_out_files > 0) {
    line = joined(line, message("files_left_out", "Left out: {names} (files: {files}).", reading.left_out,
                                with_commas(reading.left_out_files)));
  }
  if (reading.empty_records > 0) {
    line = joined(
        line, message("records_left_out", "Records left out as empty: {records}.", with_commas(reading.empty_records)));
  }
  return line;
}

Message held_out(const Dataset* validation, std::optional<double> fraction) {
  if (validation != nullptr) {
    return with_left_out(message("dataset_held_out", "Held out for validation: {text}.", contents_of(*validation)),
                         validation->reading);
  }
  if (fraction.value_or(0) == 0) return message("nothing_held_out", "Held out: nothing.");
  return message("share_held_out", "Held out for validation: the last {percent:g}%.", 100 * fraction.value_or(0));
}

}  // namespace

Message summary(const Dataset& dataset) {
  const Reading& reading = dataset.reading;
  const Message taken = message("text_taken", "Text: {text}.", contents_of(dataset));
  const bool took_all = reading.files > 0 && reading.left_out_files == 0 && reading.empty_records == 0;
  return took_all ? joined(taken, message("nothing_left_out", "Left out: nothing.")) : with_left_out(taken, reading);
}

Message summary(const Dataset& dataset, const Dataset* validation, std::optional<double> fraction) {
  return joined(summary(dataset), held_out(validation, fraction));
}

Message summary(const fs::path& home, const Dataset& dataset) {
  if (dataset.damage) return *dataset.damage;
  const std::string& id = dataset.reading.validation_id;
  if (id.empty()) return summary(dataset, nullptr);
  try {
    const Dataset validation = find_dataset(home, id);
    return summary(dataset, &validation);
  } catch (const Error& error) {
    return message("validation_split_unusable", "{summary} Its validation split cannot be used: {cause}",
                   summary(dataset, nullptr), error.message());
  }
}

}  // namespace spikefit::text
