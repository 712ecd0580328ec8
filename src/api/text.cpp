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

Json train_tokenizer(const Text& text, int64_t vocab_size, const std::string& name) {
  const Descriptor lease = jobs::lease_home();
  return wire::write(text::train_tokenizer(home(), jobs::store_text(text), vocab_size, name));
}

Json delete_tokenizer(const std::string& name) {
  text::delete_tokenizer(jobs::home_path(), name);
  return wire::write(Deleted{name});
}

}  // namespace spikefit::api
