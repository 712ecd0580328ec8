#include "text/datasets/documents.h"

#include <algorithm>
#include <string>
#include <utility>

#include "text/datasets/stored_text.h"

namespace spikefit::text {
namespace {

// Calls take(piece, whether a document ends with it), in order.
void for_each_piece(const MendingFile& text, const std::function<void(std::string_view, bool)>& take) {
  for (StoredPieces pieces(text); const auto piece = pieces.next();) take(piece->text, piece->ends_document);
}

}  // namespace

void for_each_document(const MendingFile& text, const OnDocument& take) {
  std::string document;
  for_each_piece(text, [&](std::string_view piece, bool ends_document) {
    document += piece;
    if (ends_document) take(std::exchange(document, {}));
  });
}

void for_each_line(const MendingFile& text, const OnDocument& take) {
  std::string line;
  for_each_piece(text, [&](std::string_view piece, bool ends_document) {
    for (size_t end = 0; (end = piece.find('\n')) != std::string_view::npos; piece.remove_prefix(end + 1)) {
      line += piece.substr(0, end);
      if (line.ends_with('\r')) line.pop_back();
      take(std::exchange(line, {}));
    }
    line += piece;
    if (ends_document && !line.empty()) take(std::exchange(line, {}));
  });
}

int64_t count_words(const MendingFile& text) {
  int64_t words = 0;
  bool in_word = false;
  for_each_piece(text, [&](std::string_view piece, bool ends_document) {
    for (const char byte : piece) {
      const bool is_space = byte == ' ' || (byte >= '\t' && byte <= '\r');
      if (!is_space && !in_word) ++words;
      in_word = !is_space;
    }
    in_word = in_word && !ends_document;
  });
  return words;
}

std::optional<StoredPieces::Piece> StoredPieces::next() {
  constexpr int64_t kBlockBytes = int64_t{256} << 10;
  if (used_ == block_.size()) {
    if (read_ == file_.size()) return std::nullopt;
    block_.resize(std::min(kBlockBytes, file_.size() - read_));
    file_.read_at(read_, block_.data(), block_.size());
    read_ += std::ssize(block_);
    used_ = 0;
  }
  const std::string_view rest = std::string_view(block_).substr(used_);
  const size_t mark = find_mark(rest);
  used_ += std::min(mark + 1, rest.size());
  Piece piece{rest.substr(0, mark), std::string(rest.substr(mark, 1)), mark < rest.size() || read_ == file_.size()};
  piece.before_next_document = mark < rest.size();
  marks_to_blank_lines(piece.newlines);
  return piece;
}

}  // namespace spikefit::text
