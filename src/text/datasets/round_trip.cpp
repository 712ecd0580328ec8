#include "text/datasets/round_trip.h"

#include <algorithm>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "text/datasets/documents.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr int64_t kChunkTokens = 4096;

// Reads a stored text as its tokens should decode: with the end token's own text between documents, if there is one.
class Expected {
 public:
  Expected(const MendingFile& text, const Tokenizer& tokenizer) : pieces_(text) {
    if (const auto end = tokenizer.end_token()) end_text_ = tokenizer.decode(std::span(&*end, 1));
  }

  // Up to `most` of the next bytes; none at the end.
  std::string_view take(size_t most) {
    while (rest_.empty()) {
      if (!advance()) return {};
    }
    const std::string_view taken = rest_.substr(0, most);
    rest_.remove_prefix(taken.size());
    if (!between_documents_) text_bytes_ += std::ssize(taken);
    return taken;
  }

  bool goes_on_with(std::string_view decoded) {
    while (!decoded.empty()) {
      const std::string_view taken = take(decoded.size());
      if (taken.empty() || !decoded.starts_with(taken)) return false;
      decoded.remove_prefix(taken.size());
    }
    return true;
  }

  // Passes over up to `most` bytes, and returns how many there were.
  int64_t skip(int64_t most) {
    int64_t skipped = 0;
    while (skipped < most) {
      const std::string_view taken = take(most - skipped);
      if (taken.empty()) break;
      skipped += std::ssize(taken);
    }
    return skipped;
  }

  // Of what has been taken, with a blank line between documents.
  int64_t text_bytes() const { return text_bytes_; }

 private:
  bool advance() {
    between_documents_ = !between_documents_ && piece_ && piece_->before_next_document;
    if (between_documents_) {
      rest_ = end_text_ ? *end_text_ : piece_->newlines;
      text_bytes_ += std::ssize(piece_->newlines);
      return true;
    }
    piece_ = pieces_.next();
    if (piece_) rest_ = piece_->text;
    return piece_.has_value();
  }

  StoredPieces pieces_;
  std::optional<std::string> end_text_;
  std::optional<StoredPieces::Piece> piece_;
  std::string_view rest_;
  bool between_documents_ = false;
  int64_t text_bytes_ = 0;
};

// Decodes a text's tokens in order, from some place on. Each document is decoded by itself, as it was encoded.
class Decoded {
 public:
  Decoded(const Tokenizer& tokenizer, const TokenView& tokens, int64_t first)
      : tokenizer_(tokenizer), tokens_(tokens), decoder_(tokenizer), next_(first), may_start_cut_(first > 0) {}

  bool reached(int64_t end) const { return next_ == end; }

  // The text of the next few tokens before `end`, up to its last whole character.
  std::string next(int64_t end) {
    std::vector<int32_t> ids(std::min(kChunkTokens, end - next_));
    tokens_.copy(next_, ids);
    next_ += std::ssize(ids);
    const int32_t end_token = tokenizer_.end_token().value_or(-1);
    std::string text;
    for (std::span<const int32_t> rest = ids; !rest.empty();) {
      const auto length = static_cast<size_t>(std::ranges::find(rest, end_token) - rest.begin());
      text += decoder_.push(rest.first(length));
      if (length == rest.size()) break;
      text += std::exchange(decoder_, StreamDecoder(tokenizer_)).finish();
      text += tokenizer_.decode(rest.subspan(length, 1));
      rest = rest.subspan(length + 1);
    }
    if (reached(tokens_.count)) text += decoder_.finish();
    // A first token may hold only the end of a character.
    while (may_start_cut_ && text.starts_with(kReplacement)) text.erase(0, kReplacement.size());
    may_start_cut_ = may_start_cut_ && text.empty();
    return text;
  }

  // What next() held back because the last token ends within a character, without that character.
  std::string rest() {
    std::string text = decoder_.finish();
    while (text.ends_with(kReplacement)) text.resize(text.size() - kReplacement.size());
    return text;
  }

 private:
  const Tokenizer& tokenizer_;
  const TokenView& tokens_;
  StreamDecoder decoder_;
  int64_t next_;
  bool may_start_cut_;
};

}  // namespace

std::optional<int64_t> bytes_given_back(const MendingFile& text, const Tokenizer& tokenizer, const TokenView& tokens,
                                        int64_t first, int64_t count) {
  if (tokenizer.is_byte()) return count;
  Expected expected(text, tokenizer);
  // A place in the text is found from its end, because held-out tokens are the last, and decoding is slow.
  if (first > 1) {
    int64_t to_the_end = 0;
    for (Decoded decoded(tokenizer, tokens, first - 1); !decoded.reached(tokens.count);) {
      to_the_end += std::ssize(decoded.next(tokens.count));
    }
    expected.skip(Expected(text, tokenizer).skip(INT64_MAX) - to_the_end);
  }

  Decoded decoded(tokenizer, tokens, first - 1);
  if (!expected.goes_on_with(decoded.next(first))) return std::nullopt;
  const int64_t before = expected.text_bytes(), end = first + count;
  while (!decoded.reached(end)) {
    if (!expected.goes_on_with(decoded.next(end))) return std::nullopt;
  }
  const bool ends_alike = end == tokens.count ? expected.take(1).empty() : expected.goes_on_with(decoded.rest());
  return ends_alike ? std::optional(expected.text_bytes() - before) : std::nullopt;
}

std::optional<double> bits_per_byte(double loss, int64_t tokens, std::optional<int64_t> bytes) {
  if (!bytes || *bytes == 0) return std::nullopt;
  return loss * static_cast<double>(tokens) / std::numbers::ln2 / static_cast<double>(*bytes);
}

}  // namespace spikefit::text
