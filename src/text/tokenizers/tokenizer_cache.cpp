#include "text/tokenizers/tokenizer_cache.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "request/request.h"
#include "text/datasets/stored_text.h"
#include "text/store.h"
#include "text/tokenizers/hub.h"
#include "text/tokenizers/pieces.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

struct WellKnown {
  std::string_view owner;
  std::string_view model;  // The hub knows each by this alone too.
  int64_t vocab_size;

  std::string name() const { return fmt::format("{}/{}", owner, model); }
};

// tests/text/test_tokenizers.py holds these to the real files.
constexpr WellKnown kWellKnown[] = {
    {"FacebookAI", "roberta-base", 50265},
    {"FacebookAI", "xlm-roberta-base", 250002},
    {"distilbert", "distilbert-base-uncased", 30522},
    {"distilbert", "distilgpt2", 50257},
    {"google-bert", "bert-base-cased", 28996},
    {"google-bert", "bert-base-multilingual-cased", 119547},
    {"google-bert", "bert-base-uncased", 30522},
    {"google-t5", "t5-small", 32100},
    {"openai-community", "gpt2", 50257},
};

// The bytes and <|endoftext|>; and the most that the tokenizers module loads.
constexpr int64_t kLeastTrained = kByteVocabulary + 1;
constexpr int64_t kMostTrained = int64_t{1} << 22;

std::optional<int64_t> well_known_size(std::string_view name) {
  for (const WellKnown& known : kWellKnown) {
    if (name == known.model || name == known.name()) return known.vocab_size;
  }
  return std::nullopt;
}

fs::path name_path(const fs::path& home, std::string_view name) {
  std::string file = std::string(name) + ".json";
  std::ranges::replace(file, '/', '+');
  return tokenizers_folder(home) / file;
}

std::optional<TokenizerInfo> read_info(const fs::path& path) {
  const auto record = Record::read(path);
  if (!record) return std::nullopt;
  return TokenizerInfo{record->string("name"), record->string("digest"), record->number("vocab_size"),
                       record->string("source")};
}

std::optional<TokenizerInfo> find(const fs::path& home, std::string_view name) {
  if (name == kByteTokenizer) return TokenizerInfo{std::string(name), std::string(name), kByteVocabulary, "built-in"};
  return read_info(name_path(home, name));
}

void check_name(std::string_view name) { validate(Request{.tokenizer = std::string(name)}); }

void check_own_name(std::string_view name) {
  if (name.empty()) return;
  check_name(name);
  if (name == kByteTokenizer || well_known_size(name)) {
    fail_uncoded(ErrorKind::conflict, "'{}' is the name of a standard tokenizer. Choose another.", name);
  }
}

// What a model's other files declare, in the order that Hugging Face's own loader trusts them.
std::optional<std::string> separator_from(const std::function<std::optional<std::string>(const std::string&)>& read) {
  for (const std::string file : {"tokenizer_config.json", "special_tokens_map.json"}) {
    const std::optional<std::string> config = read(file);
    if (auto token = config ? declared_separator(*config, file) : std::nullopt) return token;
  }
  return std::nullopt;
}

TokenizerInfo store(const fs::path& home, TokenizerInfo info, std::string_view json, std::string_view label,
                    const std::optional<std::string>& separator) {
  LoadedTokenizer loaded(json, label);
  const std::string config = separator && loaded.use_separator(*separator, label) ? separator_config(*separator) : "";
  info.digest = tokenizer_digest(json, config);
  info.vocab_size = loaded.vocab_size();
  if (info.name.empty()) info.name = fmt::format("{}-{}", info.source, info.digest.substr(0, 12));
  if (const auto taken = find(home, info.name); taken && taken->digest != info.digest) {
    fail_uncoded(ErrorKind::conflict,
                 "The name '{}' already means another tokenizer. Choose another, or delete that one.", info.name);
  }
  const fs::path folder = pinned_folder(home) / info.digest;
  make_folder(folder);
  write_file(folder / kTokenizerFile, json);
  if (!config.empty()) write_file(folder / kTokenizerConfig, config);
  Record::write(folder / kTokenizerRecord, {{"vocab_size", info.vocab_size}});
  Record::write(
      name_path(home, info.name),
      {{"name", info.name}, {"digest", info.digest}, {"vocab_size", info.vocab_size}, {"source", info.source}});
  return info;
}

}  // namespace

std::optional<int64_t> known_vocab_size(const fs::path& home, std::string_view name) {
  const auto info = find(home, name);
  return info ? info->vocab_size : well_known_size(name);
}

TokenizerInfo fetch_tokenizer(const fs::path& home, std::string_view name) {
  if (name != kByteTokenizer) check_name(name);
  if (auto info = find(home, name)) return *std::move(info);
  HubModel model{std::string(name)};
  const std::string json = model.file(std::string(kTokenizerFile));
  return store(home, {.name = std::string(name), .source = "hub"}, json, fmt::format("The file of '{}'", name),
               separator_from([&](const std::string& file) { return model.optional_file(file); }));
}

TokenizerInfo add_tokenizer(const fs::path& home, const fs::path& path, std::string_view name) {
  check_own_name(name);
  std::error_code error;
  const fs::path file = fs::is_directory(path, error) ? path / kTokenizerFile : path;
  const std::string label = printable(file.native());
  if (!fs::is_regular_file(file, error))
    fail_uncoded(ErrorKind::invalid_request, "There is no tokenizer file at {}.", label);
  // What lies beside a file of another name may belong to another tokenizer.
  const auto beside = [&](const std::string& other) -> std::optional<std::string> {
    const fs::path config = file.parent_path() / other;
    if (file.filename() != kTokenizerFile || !fs::exists(config, error)) return std::nullopt;
    return read_file(config, kMaxTokenizerBytes);
  };
  return store(home, {.name = std::string(name), .source = "added"}, read_file(file, kMaxTokenizerBytes), label,
               separator_from(beside));
}

TokenizerInfo add_tokenizer_json(const fs::path& home, std::string_view json, std::string_view name) {
  check_own_name(name);
  check_limit(std::ssize(json), kMaxTokenizerBytes, "The tokenizer", "");
  return store(home, {.name = std::string(name), .source = "added"}, json, "This file", std::nullopt);
}

TokenizerInfo train_tokenizer(const fs::path& home, const Dataset& dataset, int64_t vocab_size, std::string_view name) {
  check_own_name(name);
  if (vocab_size < kLeastTrained || vocab_size > kMostTrained) {
    throw InvalidRequest("vocab_size", fmt::format("vocab_size must be from {} to {}, not {}.", kLeastTrained,
                                                   with_commas(kMostTrained), vocab_size));
  }
  PieceReader pieces(open_stored_text(home, dataset), nullptr, false);
  Piece piece;
  std::string_view rest;
  const auto next_part = [&] {
    std::string_view part;
    while (part.empty()) {
      if (rest.empty() && !pieces.next(piece)) break;
      if (rest.empty()) rest = piece.text;
      part = rest.substr(0, find_mark(rest));
      rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    }
    return part;
  };
  return store(home, {.name = std::string(name), .source = "trained"}, learn_bpe(next_part, vocab_size),
               "The trained tokenizer", std::nullopt);
}

std::vector<TokenizerInfo> list_tokenizers(const fs::path& home) {
  std::vector<TokenizerInfo> all{*find(home, kByteTokenizer)};
  for (const fs::path& path : entries_of(tokenizers_folder(home))) {
    try {
      if (auto info = path.extension() == ".json" ? read_info(path) : std::nullopt) all.push_back(*std::move(info));
    } catch (const Error& error) {
      std::string name = path.stem();
      std::ranges::replace(name, '+', '/');
      all.push_back({.name = name, .damage = error.message()});
    }
  }
  std::ranges::sort(all.begin() + 1, all.end(), {}, &TokenizerInfo::name);
  for (const WellKnown& known : kWellKnown) {
    if (std::ranges::count(all, known.name(), &TokenizerInfo::name) > 0) continue;
    all.push_back({known.name(), "", known.vocab_size, "hub"});
  }
  return all;
}

void delete_tokenizer(const fs::path& home, std::string_view name) {
  if (name == kByteTokenizer)
    fail_uncoded(ErrorKind::conflict, "The byte tokenizer is built in, and cannot be deleted.");
  check_name(name);
  if (!remove_file(name_path(home, name))) fail_uncoded(ErrorKind::not_found, "There is no tokenizer '{}'.", name);
}

}  // namespace spikefit::text
