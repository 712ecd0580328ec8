// The `datasets` and `tokenizer` commands.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/local.h"
#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/terminal.h"

namespace spikefit::cli {
namespace {

int list_datasets(const Arguments& arguments) {
  return answer(arguments, api::datasets(), [](const Json& list) {
    std::vector<Row> rows = {{"DATASET", "NAME", "SIZE", "DOCUMENTS", "CREATED"}};
    for (const Json& dataset : list["datasets"]) {
      if (dataset["damaged"]) {
        rows.push_back({dataset["dataset_id"], "(damaged)", "-", "-", "-"});
        continue;
      }
      rows.push_back({dataset["dataset_id"], dataset["name"], byte_size(dataset["bytes"]),
                      with_commas(dataset["documents"]), dataset["created_at"]});
    }
    return rows.size() == 1 ? "There are no datasets.\n" : table(std::move(rows));
  });
}

// The summary says in one line what several keys of the JSON do.
std::string dataset_listing(const Json& dataset) {
  Json shown = dataset;
  for (const char* key :
       {"summary", "files", "text_field", "empty_records", "left_out_files", "left_out", "damaged", "error"}) {
    shown.erase(key);
  }
  return listing(shown) + inert(dataset["summary"].get<std::string>()) + '\n';
}

int show_dataset(const Arguments& arguments) {
  return answer(arguments, api::dataset(arguments.operands[0]), dataset_listing);
}

int add_dataset(const Arguments& arguments) {
  return answer(arguments, api::add_dataset(text_from(arguments)), dataset_listing);
}

int delete_datasets(const Arguments& arguments) { return delete_each(arguments, api::delete_dataset); }

int list_tokenizers(const Arguments& arguments) {
  return answer(arguments, api::tokenizers(), [](const Json& list) {
    std::vector<Row> rows = {{"TOKENIZER", "VOCABULARY", "SOURCE"}};
    for (const Json& tokenizer : list["tokenizers"]) {
      if (tokenizer["damaged"]) {
        rows.push_back({tokenizer["name"], "-", "(damaged)"});
        continue;
      }
      rows.push_back({tokenizer["name"], with_commas(tokenizer["vocab_size"]),
                      cell(tokenizer["source"]) + (tokenizer["available"] ? "" : ", not fetched yet")});
    }
    return table(std::move(rows));
  });
}

int show_tokenizer(const Arguments& arguments, const Json& tokenizer) {
  return answer(arguments, tokenizer, [](const Json& made) {
    return fmt::format("It has {} tokens. Train with: --tokenizer {}\n", with_commas(made["vocab_size"]),
                       cell(made["name"]));
  });
}

int train_tokenizer(const Arguments& arguments) {
  const api::TokenizerTraining training{arguments.get("--kind").value_or("bpe"),
                                        arguments.whole_number("--vocab-size", 1, 1 << 24),
                                        arguments.get("--name").value_or("")};
  return show_tokenizer(arguments, api::train_tokenizer(text_from(arguments), training));
}

int add_tokenizer(const Arguments& arguments) {
  return show_tokenizer(arguments, api::add_tokenizer(arguments.operands[0], arguments.get("--name").value_or("")));
}

int fetch_tokenizer(const Arguments& arguments) {
  return show_tokenizer(arguments, api::fetch_tokenizer({{"name", arguments.operands[0]}}));
}

int delete_tokenizers(const Arguments& arguments) { return delete_each(arguments, api::delete_tokenizer); }

}  // namespace

std::vector<Command> text_commands() {
  const Flag name = {"--name", "NAME", "What --tokenizer will call it (default: made from its digest)"};
  const Flag size = {"--vocab-size", "N", "The most tokens (default: 8192 for bpe, and every word for word)"};
  const Flag kind = {"--kind", "NAME", "bpe, for byte-level BPE, or word, for words between spaces (default: bpe)"};
  return {
      {"datasets list", "", "List stored texts", 0, 0, {}, list_datasets},
      {"datasets show", "DATASET_ID", "Show a dataset and how it begins", 1, 1, {}, show_dataset},
      {"datasets add", "FILE or DIR...", "Store text for --dataset and the page", 1, kAnyNumber, text_flags(),
       add_dataset},
      {"datasets delete", "DATASET_ID...", "Delete datasets", 1, kAnyNumber, {}, delete_datasets},
      {"tokenizer list", "", "List tokenizers", 0, 0, {}, list_tokenizers},
      {"tokenizer train", "FILE or DIR...", "Learn a tokenizer from a text", 1, kAnyNumber,
       std::vector{kind, size, name} + text_flags(), train_tokenizer},
      {"tokenizer add", "FILE.json", "Add a tokenizer.json", 1, 1, {name}, add_tokenizer},
      {"tokenizer fetch", "NAME", "Fetch one from Hugging Face, for use offline", 1, 1, {}, fetch_tokenizer},
      {"tokenizer delete",
       "NAME...",
       "Forget names. Jobs and models keep their own",
       1,
       kAnyNumber,
       {},
       delete_tokenizers},
  };
}

}  // namespace spikefit::cli
