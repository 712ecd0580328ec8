#include "text/tokenizers/words.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "text/tokenizers/vocabulary.h"

namespace spikefit::text {
namespace {

// In the order of their ids.
constexpr std::array<std::string_view, kSpecialWords> kSpecial = {"<eos>", "<unk>"};
constexpr size_t kMaxTableBytes = size_t{64} << 20;
constexpr size_t kBytesPerEntry = 8;

// Unicode's White_Space, at which the library's WhitespaceSplit cuts.
bool is_white_space(UChar32 c) {
  return (c >= '\t' && c <= '\r') || c == ' ' || c == 0x85 || c == 0xa0 || c == 0x1680 ||
         (c >= 0x2000 && c <= 0x200a) || c == 0x2028 || c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

// The bytes of the white space or special token that starts the text, or 0 if it starts with part of a word.
size_t separator_bytes(std::string_view text) {
  for (const std::string_view special : kSpecial) {
    if (text.starts_with(special)) return special.size();
  }
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  int32_t end = 0;
  UChar32 character = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): that is inside the library's macro.
  U8_NEXT(bytes, end, static_cast<int32_t>(text.size()), character);
  return is_white_space(character) ? end : 0;
}

class WordCounts {
 public:
  void add_text(std::string_view text) {
    size_t start = 0;
    for (size_t at = 0; at < text.size();) {
      const size_t separator = separator_bytes(text.substr(at));
      if (separator > 0) {
        add_word(text.substr(start, at - start));
        start = at + separator;
      }
      at += std::max<size_t>(separator, 1);
    }
    add_word(text.substr(start));
  }

  // The commonest first. Equal counts go in the order of their bytes.
  std::vector<std::string_view> commonest(size_t limit) const {
    std::vector<std::pair<int64_t, std::string_view>> ranked;
    ranked.reserve(counts_.size());
    for (const auto& [word, count] : counts_) ranked.emplace_back(-count, word);
    std::ranges::sort(ranked);
    std::vector<std::string_view> words(std::min(limit, ranked.size()));
    for (size_t i = 0; i < words.size(); ++i) words[i] = ranked[i].second;
    return words;
  }

 private:
  void add_word(std::string_view word) {
    if (word.empty() || ++counts_[std::string(word)] > 1) return;
    table_bytes_ += word.size() + kBytesPerEntry;
    if (table_bytes_ <= kMaxTableBytes) return;
    fail(ErrorKind::too_large, "too_many_words",
         "The text has over {limit} MiB of distinct words. Train on a part of it, or train BPE, which needs no spaces.",
         kMaxTableBytes >> 20);
  }

  std::unordered_map<std::string, int64_t> counts_;
  size_t table_bytes_ = 0;
};

}  // namespace

std::string learn_words(const std::function<std::string_view()>& next, int64_t vocab_size) {
  WordCounts counts;
  for (std::string_view text = next(); !text.empty(); text = next()) counts.add_text(text);

  // Unlike Json, this type adds a key to a large object quickly.
  nlohmann::json tokenizer = nlohmann::json::parse(R"({
    "version": "1.0",
    "normalizer": {"type": "Replace", "pattern": {"String": "\n"}, "content": " <eos> "},
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {"type": "WordLevel", "unk_token": "<unk>", "vocab": {}}})");
  nlohmann::json& vocabulary = tokenizer["model"]["vocab"];
  int64_t id = 0;
  for (const std::string_view special : kSpecial) {
    tokenizer["added_tokens"].push_back(nlohmann::json(special_token(id, special)));
    vocabulary[special] = id++;
  }
  for (const std::string_view word : counts.commonest(vocab_size - kSpecialWords)) vocabulary[word] = id++;
  return tokenizer.dump();
}

}  // namespace spikefit::text
