#include "text/tokenizers/tokenizer_cache.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "request/request.h"
#include "text/datasets/stored_text.h"
#include "text/store.h"
#include "text/tokenizers/hub.h"
#include "text/tokenizers/other_formats.h"
#include "text/tokenizers/pieces.h"
#include "text/tokenizers/words.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

struct WellKnown {
  std::string_view owner;
  std::string_view model;  // The hub also knows each by this name, without its owner.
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

// A trained BPE has at least the bytes and <|endoftext|>.
constexpr int64_t kLeastBpeTokens = kByteVocabulary + 1;
constexpr int64_t kUsualBpeTokens = 8192;
// The most that the tokenizers module can load.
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

// As find(), but a record that is damaged counts as none, so that storing the tokenizer again mends it.
std::optional<TokenizerInfo> find_undamaged(const fs::path& home, std::string_view name) try {
  return find(home, name);
} catch (const Error& error) {
  if (!can_be_replaced(error)) throw;
  return std::nullopt;
}

void check_name(std::string_view name) { validate(Request{.tokenizer = std::string(name)}); }

void check_own_name(std::string_view name) {
  if (name.empty()) return;
  check_name(name);
  if (name == kByteTokenizer || well_known_size(name)) {
    fail(ErrorKind::conflict, "standard_tokenizer_name",
         "'{name}' is the name of a standard tokenizer. Choose another.", name);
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
  if (const auto taken = find_undamaged(home, info.name); taken && taken->digest != info.digest) {
    fail(ErrorKind::conflict, "tokenizer_name_taken",
         "The name '{name}' already means another tokenizer. Choose another, or delete that one.", info.name);
  }
  const fs::path folder = pinned_folder(home) / info.digest;
  make_folder(folder);
  write_file(folder / kTokenizerFile, json);
  if (config.empty()) {
    remove_file(folder / kTokenizerConfig);
  } else {
    write_file(folder / kTokenizerConfig, config);
  }
  Record::write(folder / kTokenizerRecord, {{"vocab_size", info.vocab_size}});
  Record::write(
      name_path(home, info.name),
      {{"name", info.name}, {"digest", info.digest}, {"vocab_size", info.vocab_size}, {"source", info.source}});
  return info;
}

TokenizerInfo fetch_from_hub(const fs::path& home, std::string_view name) {
  HubModel model{std::string(name)};
  const std::string json = model.tokenizer_json();
  return store(home, {.name = std::string(name), .source = "hub"}, json, fmt::format("{}/{}", name, kTokenizerFile),
               separator_from([&](const std::string& file) { return model.optional_file(file); }));
}

// Fails, naming the file, unless the stored files are whole or can be fetched again.
void check_or_mend(const fs::path& home, const TokenizerInfo& info) try {
  Tokenizer::pinned(home, info.digest).files();
} catch (const Error& damage) {
  if (info.source != "hub" || !(can_be_replaced(damage) || damage.kind() == ErrorKind::not_found)) throw;
  const std::exception_ptr first = std::current_exception();
  try {
    fetch_from_hub(home, info.name);
  } catch (const Error&) {
    std::rethrow_exception(first);  // The damage is the cause to report.
  }
}

int64_t checked_size(int64_t vocab_size, int64_t least) {
  if (vocab_size >= least && vocab_size <= kMostTrained) return vocab_size;
  fail_field("vocab_size", "bad_vocab_size", "vocab_size must be from {least} to {most}, not {value}.", least,
             with_commas(kMostTrained), vocab_size);
}

TokenizerInfo train(decltype(learn_bpe)& learn, const fs::path& home, const Dataset& dataset, int64_t vocab_size,
                    std::string_view name) {
  check_own_name(name);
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
  return store(home, {.name = std::string(name), .source = "trained"}, learn(next_part, vocab_size),
               "The trained tokenizer", std::nullopt);
}

}  // namespace

std::optional<int64_t> known_vocab_size(const fs::path& home, std::string_view name) {
  const auto info = find(home, name);
  return info ? info->vocab_size : well_known_size(name);
}

TokenizerInfo fetch_tokenizer(const fs::path& home, std::string_view name) {
  if (name != kByteTokenizer) check_name(name);
  const std::optional<TokenizerInfo> info = find(home, name);
  if (!info) return fetch_from_hub(home, name);
  check_or_mend(home, *info);
  return *info;
}

TokenizerInfo add_tokenizer(const fs::path& home, const fs::path& path, std::string_view name) {
  check_own_name(name);
  std::error_code error;
  const fs::path file = fs::is_directory(path, error) ? path / kTokenizerFile : path;
  const std::string label = printable(file.native());
  if (!fs::is_regular_file(file, error)) {
    for (const std::string_view other : kOtherTokenizerFiles) {
      if (fs::exists(path / other, error)) refuse_other_format(other, printable((path / other).native()));
    }
    fail(ErrorKind::invalid_request, "no_tokenizer_file", "There is no tokenizer file at {path}.", label);
  }
  refuse_other_format(file.filename().native(), label);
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
  if (json.size() > kMaxTokenizerBytes) {
    fail(ErrorKind::too_large, "tokenizer_too_large", "The tokenizer is over the limit of {limit} bytes.",
         with_commas(kMaxTokenizerBytes));
  }
  return store(home, {.name = std::string(name), .source = "added"}, json, "This file", std::nullopt);
}

TokenizerInfo train_tokenizer(const fs::path& home, const Dataset& dataset, std::optional<int64_t> vocab_size,
                              std::string_view name) {
  return train(learn_bpe, home, dataset, checked_size(vocab_size.value_or(kUsualBpeTokens), kLeastBpeTokens), name);
}

TokenizerInfo train_word_tokenizer(const fs::path& home, const Dataset& dataset, std::optional<int64_t> vocab_size,
                                   std::string_view name) {
  return train(learn_words, home, dataset, checked_size(vocab_size.value_or(kMostTrained), kSpecialWords + 1), name);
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
  if (name == kByteTokenizer) {
    fail(ErrorKind::conflict, "byte_is_built_in", "The byte tokenizer is built in, and cannot be deleted.");
  }
  check_name(name);
  if (!remove_file(name_path(home, name))) {
    fail(ErrorKind::not_found, "no_such_tokenizer", "There is no tokenizer '{name}'.", name);
  }
}

}  // namespace spikefit::text
