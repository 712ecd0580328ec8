#include "text/tokenizers/tokenizer.h"

#include "base/error.h"
#include "text/store.h"
#include "text/tokenizers/vocabulary.h"
#include "text/utf8.h"

namespace spikefit::text {

Tokenizer Tokenizer::in_folder(const fs::path& folder) {
  Tokenizer tokenizer;
  if (fs::exists(folder / kTokenizerFile)) tokenizer.vocabulary_ = std::make_shared<Vocabulary>(folder, std::nullopt);
  return tokenizer;
}

Tokenizer Tokenizer::pinned(const fs::path& home, std::string_view digest) {
  Tokenizer tokenizer;
  if (digest == kByteTokenizer) return tokenizer;
  const fs::path folder = pinned_folder(home) / digest;
  if (std::error_code ignored; !is_hexadecimal(digest) || !fs::exists(folder, ignored)) {
    fail(ErrorKind::not_found, "no_such_pinned_tokenizer", "There is no stored tokenizer with the digest '{digest}'.",
         printable(digest));
  }
  Vocabulary::Pin pin{std::string(digest), 0};
  try {
    if (const auto record = Record::read(folder / kTokenizerRecord)) pin.vocab_size = record->number("vocab_size");
  } catch (const Error& error) {
    if (!can_be_replaced(error)) throw;
  }
  // The record only saves loading the tokenizer, so a damaged one can be made again.
  if (pin.vocab_size <= 0) {
    pin.vocab_size = Vocabulary(folder, pin).load()->vocab_size();
    Record::write(folder / kTokenizerRecord, {{"vocab_size", pin.vocab_size}});
  }
  tokenizer.vocabulary_ = std::make_shared<Vocabulary>(folder, std::move(pin));
  return tokenizer;
}

std::string Tokenizer::digest() const { return is_byte() ? std::string(kByteTokenizer) : vocabulary_->digest(); }

int64_t Tokenizer::vocab_size() const { return is_byte() ? kByteVocabulary : vocabulary_->vocab_size(); }

std::optional<int32_t> Tokenizer::end_token() const {
  const int64_t id = is_byte() ? -1 : vocabulary_->loaded().separator_id();
  return id < 0 ? std::nullopt : std::optional(static_cast<int32_t>(id));
}

std::vector<fs::path> Tokenizer::files() const { return is_byte() ? std::vector<fs::path>() : vocabulary_->files(); }

std::vector<int32_t> Tokenizer::encode(std::string_view text) const {
  if (const size_t valid = valid_prefix(text); valid < text.size()) {
    fail(ErrorKind::invalid_request, "prompt_not_utf8",
         "The text to encode is not valid UTF-8 at byte offset {offset}.", valid);
  }
  std::vector<int32_t> ids;
  if (is_byte()) {
    for (const char byte : text) ids.push_back(static_cast<unsigned char>(byte));
  } else {
    vocabulary_->loaded().encode(text, ids);
  }
  return ids;
}

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  return is_byte() ? repaired(std::string(ids.begin(), ids.end())) : vocabulary_->loaded().decode(ids);
}

StreamDecoder::StreamDecoder(Tokenizer tokenizer, std::span<const int32_t> prompt)
    : tokenizer_(std::move(tokenizer)), ids_(prompt.begin(), prompt.end()), context_(prompt.size()) {}

std::string StreamDecoder::push(std::span<const int32_t> ids) {
  ids_.insert(ids_.end(), ids.begin(), ids.end());
  return tokenizer_.decode(std::span(ids_).subspan(context_)).ends_with(kReplacement) ? "" : finish();
}

std::string StreamDecoder::finish() {
  if (ids_.size() == context_) return "";
  // A decoder may treat its first token differently, as by dropping a space. So the new text is what the held tokens
  // add to the text of their context. Stray bytes can change that text, and then the held tokens are decoded alone.
  const std::string before = tokenizer_.decode(std::span(ids_).first(context_));
  const std::string after = tokenizer_.decode(ids_);
  ids_.erase(ids_.begin(), ids_.begin() + static_cast<ptrdiff_t>(context_));
  context_ = ids_.size();
  return after.starts_with(before) ? after.substr(before.size()) : tokenizer_.decode(ids_);
}

}  // namespace spikefit::text
