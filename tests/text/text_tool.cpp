// text_tool HOME COMMAND [key=value…] [WORD…]: one call into the text layer. It prints one line of JSON for each
// result, or for the error.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <map>

#include "spikefit/error.h"
#include "text/datasets/token_file.h"
#include "text/tokenizers/tokenizer_cache.h"

namespace {

using namespace spikefit;
using namespace spikefit::text;

std::string json(std::string_view text) {
  std::string out;
  for (const char byte : text) {
    const bool special = byte == '"' || byte == '\\' || (byte >= 0 && byte < ' ');
    out += special ? fmt::format("\\u{:04x}", int{byte}) : std::string{byte};
  }
  return '"' + out + '"';
}

void print(const Dataset& set) {
  fmt::println(R"({{"id": "{}", "digest": "{}", "name": {}, "bytes": {}, "documents": {}, "preview": {}}})", set.id,
               set.digest, json(set.name), set.bytes, set.documents, json(set.preview));
}

void print(const TokenizerInfo& info) {
  fmt::println(R"({{"name": "{}", "digest": "{}", "vocab_size": {}, "source": "{}"}})", info.name, info.digest,
               info.vocab_size, info.source);
}

struct Tool {
  fs::path home;
  std::map<std::string, std::string> options;
  std::vector<fs::path> words;

  Use use() {
    const std::string& name = options["use"];
    return name == "keep" ? Use::keep : name == "train" ? Use::train : name == "validate" ? Use::validate : Use::read;
  }

  Dataset dataset() {
    const ReadOptions reading{options["encoding"], options["text_field"], options["delimiter"]};
    if (options.contains("dataset")) return find_dataset(home, options["dataset"]);
    if (!options.contains("upload"))
      return words.empty() ? sample_dataset(home) : add_dataset(home, words, reading, use());
    Upload upload(home, options["upload"], reading, std::stoll(options["limit"]));
    char block[1000];
    while (const size_t got = std::fread(block, 1, sizeof(block), stdin)) upload.write(block, got);
    return upload.finish();
  }

  Tokenizer tokenizer() {
    if (options.contains("folder")) return Tokenizer::in_folder(options["folder"]);
    options.emplace("tokenizer", "byte");
    if (!options.contains("digest")) options["digest"] = fetch_tokenizer(home, options["tokenizer"]).digest;
    return Tokenizer::pinned(home, options["digest"]);
  }

  void tokens() {
    const Dataset set = dataset();
    const TokenFile file = prepare_tokens(home, set, tokenizer(), [&](double) {
      if (options.contains("stop")) throw Error(ErrorKind::conflict, "Stopped.");
    });
    std::vector<int32_t> ids(options.contains("quiet") || options.contains("first") ? 0 : file.view.count);
    file.view.copy(0, ids);
    if (options.contains("first")) {
      ids.resize(std::stoul(options["count"]));
      file.view.copy(std::stoll(options["first"]), ids);
    }
    const bool heavy = read_file("/proc/self/maps", size_t{1} << 20).find("libspikefit_") != std::string::npos;
    fmt::println(R"({{"dataset": "{}", "ids": {}, "count": {}, "text_bytes": {}, "unknown_share": {}, "modules": {}}})",
                 set.id, ids, file.view.count, file.text_bytes, file.unknown_share(), heavy);
  }

  // The words are ids.
  void stream() {
    const Tokenizer chosen = tokenizer();
    const std::vector<int32_t> prompt = chosen.encode(options["prompt"]);
    StreamDecoder decoder(chosen, prompt);
    std::vector<std::string> parts;
    parts.reserve(words.size() + 1);
    for (const fs::path& id : words) parts.push_back(json(decoder.push(std::stoi(id))));
    parts.push_back(json(decoder.finish()));
    fmt::println(R"({{"prompt": {}, "parts": [{}]}})", prompt, fmt::join(parts, ", "));
  }

  void run(std::string_view command) {
    const std::string name = options["name"];
    if (command == "tokens") tokens();
    if (command == "stream") stream();
    if (command == "dataset") print(dataset());
    if (command == "reading") {
      const Dataset set = dataset();
      fmt::println(R"({{"id": "{}", "validation_id": "{}", "summary": {}}})", set.id, set.reading.validation_id,
                   json(summary(set, nullptr).text));
    }
    if (command == "delete_dataset") fmt::println("{}", delete_dataset(home, name));
    if (command == "fetch") print(fetch_tokenizer(home, name));
    if (command == "add") print(add_tokenizer(home, words.at(0), name));
    if (command == "train") print(train_tokenizer(home, dataset(), std::stoll(options["vocab_size"]), name));
    if (command == "delete_tokenizer") delete_tokenizer(home, name);
    if (command == "vocab_size") fmt::println("{}", known_vocab_size(home, name).value_or(-1));
    if (command == "clean") {
      int64_t freed = 0;
      for (const fs::path& path : unused_caches(home, {options["dataset"]}, {options["digest"]}))
        freed += remove_tree(path);
      fmt::println("{}", freed);
    }
    if (command == "files") {
      for (const fs::path& file : tokenizer().files()) fmt::println("{}", json(file.native()));
    }
    if (command == "datasets") {
      for (const Dataset& set : list_datasets(home)) print(set);
    }
    if (command == "tokenizers") {
      for (const TokenizerInfo& info : list_tokenizers(home)) print(info);
    }
  }
};

}  // namespace

int main(int count, char** arguments) try {
  Tool tool{arguments[1], {}, {}};
  for (const std::string_view word : std::span(arguments, count).subspan(3)) {
    const size_t equals = word.find('=');
    if (equals == std::string_view::npos || word.starts_with('/')) {
      tool.words.emplace_back(word);
    } else {
      tool.options.emplace(word.substr(0, equals), word.substr(equals + 1));
    }
  }
  tool.run(arguments[2]);
} catch (const spikefit::Error& error) {
  fmt::println(R"({{"kind": "{}", "message": {}}})", to_string(error.kind()), json(error.what()));
  return 1;
}
