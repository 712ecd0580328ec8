#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "text/datasets/checked_file.h"

// Ways to go through a dataset's stored text.
namespace spikefit::text {

// Reads it in pieces that have no mark in them. A piece may be empty, or end within a character.
class StoredPieces {
 public:
  struct Piece {
    std::string_view text;  // Valid until the next call.
    std::string newlines;   // Those that make a blank line before the next document.
    bool ends_document = false;
    bool before_next_document = false;
  };

  explicit StoredPieces(MendingFile file) : file_(std::move(file)) {}

  // Empty at the end.
  std::optional<Piece> next();

 private:
  MendingFile file_;
  int64_t read_ = 0;
  std::string block_;
  size_t used_ = 0;
};

using OnDocument = std::function<void(std::string_view)>;

// It holds one document in memory at a time.
void for_each_document(const MendingFile& text, const OnDocument& take);
// Gives each line of each document, empty ones too, without its line break.
void for_each_line(const MendingFile& text, const OnDocument& take);

// A word is a run of characters between ASCII white space, within one document.
int64_t count_words(const MendingFile& text);

}  // namespace spikefit::text
