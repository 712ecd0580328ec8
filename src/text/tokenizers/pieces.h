#pragma once

#include <string>

#include "base/files.h"
#include "text/tokenizers/vocabulary.h"

namespace spikefit::text {

// Some stored text, after the text that leads up to it. Its tokens are those of all of `text`, less as many from the
// start as the lead-in has alone.
struct Piece {
  std::string text;
  size_t lead_in = 0;
};

// Cuts stored text into pieces whose tokens, put together, are those of the whole.
//
// Tokenizers differ in where that holds, so none is assumed: a cut is at the end of a document, or where a trial shows
// that the text after it changes no token before it. The lead-in gives the same in the other direction.
class PieceReader {
 public:
  // With `blank_lines`, they replace the marks between documents. With no tokenizer, it cuts between words.
  PieceReader(InputFile file, const LoadedTokenizer* tokenizer, bool blank_lines);

  // False at the end.
  bool next(Piece& piece);
  double share_read() const { return static_cast<double>(read_) / static_cast<double>(size_); }

 private:
  void fill(size_t bytes);
  // Zero if there is none between `first` and `last`.
  size_t find_cut(size_t first, size_t last) const;
  bool can_cut(size_t at) const;
  size_t lead_in_start(size_t cut) const;

  InputFile file_;
  int64_t size_;
  int64_t read_ = 0;
  const LoadedTokenizer* tokenizer_;
  bool blank_lines_;
  std::string text_;
  size_t lead_in_ = 0;
};

}  // namespace spikefit::text
