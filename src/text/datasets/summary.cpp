#include <vector>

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

void add_left_out(const Reading& reading, std::vector<Message>& sentences) {
  if (reading.left_out_files > 0) {
    sentences.push_back(message("files_left_out", "Left out: {names} (files: {files}).", reading.left_out,
                                with_commas(reading.left_out_files)));
  }
  if (reading.empty_records > 0) {
    sentences.push_back(
        message("records_left_out", "Records left out as empty: {records}.", with_commas(reading.empty_records)));
  }
}

}  // namespace

Message summary(const Dataset& dataset, const Dataset* validation, std::optional<double> fraction) {
  std::vector<Message> sentences;
  add_left_out(dataset.reading, sentences);
  if (sentences.empty() && dataset.reading.files > 0) {
    sentences.push_back(message("nothing_left_out", "Left out: nothing."));
  }
  if (validation != nullptr) {
    sentences.push_back(message("dataset_held_out", "Held out for validation: {text}.", contents_of(*validation)));
    add_left_out(validation->reading, sentences);
  } else if (fraction > 0) {
    sentences.push_back(message("share_held_out", "Held out for validation: the last {percent:g}%.", 100 * *fraction));
  } else {
    sentences.push_back(message("nothing_held_out", "Held out: nothing."));
  }
  Message line = message("text_taken", "Text: {text}.", contents_of(dataset));
  for (const Message& sentence : sentences) line = message("two_sentences", "{first} {second}", line, sentence);
  return line;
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
