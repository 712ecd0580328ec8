#pragma once

#include <string>

#include "text/datasets/checked_file.h"
#include "text/tokenizers/vocabulary.h"

namespace spikefit::text {

// A stretch of stored text. The first `lead_in` bytes repeat the end of the piece before, as context. So the piece's
// own tokens are those of all of `text`, without as many at the start as the lead-in gives by itself.
struct Piece {
  std::string text;
  size_t lead_in = 0;
};

// Cuts stored text into pieces whose tokens, put together, are those of the whole.
//
// Where text may be cut depends on the tokenizer. So a cut is made at the end of a document, or where a trial encoding
// shows that the text after it changes no token before it. The lead-in lets the text before it affect the tokens after.
class PieceReader {
 public:
  // With `blank_lines`, a blank line replaces each mark between documents. With no tokenizer, it cuts between words.
  PieceReader(MendingFile file, const LoadedTokenizer* tokenizer, bool blank_lines);

  // False at the end.
  bool next(Piece& piece);
  double share_read() const { return static_cast<double>(read_) / static_cast<double>(size_); }

 private:
  void fill(size_t bytes);
  // Zero if there is none between `first` and `last`.
  size_t find_cut(size_t first, size_t last) const;
  bool can_cut(size_t at) const;
  size_t lead_in_start(size_t cut) const;

  MendingFile file_;
  int64_t size_;
  int64_t read_ = 0;
  const LoadedTokenizer* tokenizer_;
  bool blank_lines_;
  std::string text_;
  size_t lead_in_ = 0;
};

}  // namespace spikefit::text
