// Datasets and tokenizers.
#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/local.h"
#include "base/error.h"
#include "jobs/home.h"
#include "jobs/launch/launch.h"
#include "jobs/locks.h"
#include "jobs/store/storage.h"
#include "request/request.h"
#include "request/values.h"
#include "text/tokenizers/tokenizer_cache.h"

namespace spikefit::api {
namespace {

// `add` marks the dataset as the user's own.
Json keep(const std::function<text::Dataset()>& add) {
  const Descriptor lease = jobs::lease_home();
  const text::Dataset dataset = add();
  const jobs::Database store(jobs::Database::IfMissing::create);  // `clean` does nothing in a home with no store.
  return wire::write(dataset);
}

Json learn_tokenizer(const TokenizerTraining& training, const std::function<text::Dataset()>& dataset) {
  const Field field{.name = "kind", .type = FieldType::choice, .choices = {"bpe", "word"}};
  const auto learn = parse_value(field, training.kind) == "word" ? text::train_word_tokenizer : text::train_tokenizer;
  const Descriptor lease = jobs::lease_home();
  return wire::write(learn(home(), dataset(), training.vocab_size, training.name));
}

}  // namespace

Json add_dataset(const Upload& upload, const std::function<void(const ByteSink&)>& body) {
  return keep([&] {
    text::Upload file(home(), upload.name,
                      {upload.encoding.value_or(""), upload.text_field.value_or(""), upload.delimiter.value_or("")});
    body([&](std::string_view bytes) { file.write(bytes.data(), bytes.size()); });
    return file.finish();
  });
}

Json add_dataset(const Text& text) {
  return keep([&] { return jobs::store_text(text, text::Use::keep); });
}

Json datasets() {
  DatasetList list{text::list_datasets(jobs::home_path())};
  std::erase_if(list.datasets, [](const text::Dataset& dataset) { return dataset.sample; });
  return wire::write(list);
}

Json dataset(const std::string& dataset_id) { return wire::write(text::find_dataset(jobs::home_path(), dataset_id)); }

Json delete_dataset(const std::string& dataset_id) {
  jobs::Database store;
  jobs::delete_dataset(store, dataset_id);
  return wire::write(Deleted{dataset_id});
}

Json tokenizers() { return wire::write(TokenizerList{text::list_tokenizers(jobs::home_path())}); }

Json fetch_tokenizer(const Json& body) {
  if (!body.is_object() || body.size() != 1 || !body.contains("name")) {
    fail_field("name", "tokenizer_name_needed",
               "Give the tokenizer's name, and nothing else: {{\"name\": \"openai-community/gpt2\"}}.");
  }
  try {
    const std::string name = request_from_json({{"tokenizer", body["name"]}}).tokenizer;
    const Descriptor lease = jobs::lease_home();
    return wire::write(text::fetch_tokenizer(home(), name));
  } catch (const InvalidRequest& error) {
    throw InvalidRequest("name", error.message());
  }
}

Json add_tokenizer(const fs::path& path, const std::string& name) {
  const Descriptor lease = jobs::lease_home();
  return wire::write(text::add_tokenizer(home(), path, name));
}

std::string name_tokenizer_in(const fs::path& folder, const std::string& name) {
  const std::string digest = text::Tokenizer::in_folder(folder).digest();
  for (const text::TokenizerInfo& known : text::list_tokenizers(jobs::home_path())) {
    if (known.name == name && known.digest == digest) return name;
  }
  return add_tokenizer(folder, "")["name"];
}

Json train_tokenizer(const Text& text, const TokenizerTraining& training) {
  return learn_tokenizer(training, [&] { return jobs::store_text(text); });
}

Json train_tokenizer(const std::string& dataset_id, const TokenizerTraining& training) {
  return learn_tokenizer(training, [&] { return text::find_dataset(jobs::home_path(), dataset_id); });
}

Json delete_tokenizer(const std::string& name) {
  text::delete_tokenizer(jobs::home_path(), name);
  return wire::write(Deleted{name});
}

}  // namespace spikefit::api

std::string spikefit::train_tokenizer(const Text& text, const TokenizerOptions& options) {
  const char* kind = options.kind == TokenizerKind::word ? "word" : "bpe";
  return api::train_tokenizer(text, {kind, options.vocab_size, options.name})["name"];
}
