#pragma once

#include <string_view>

namespace spikefit::text {

// Fails, saying why and what to do instead, if this is the name of a SentencePiece model or a WordPiece vocabulary.
// Many Japanese tokenizers come only as these.
void refuse_other_format(std::string_view file_name, std::string_view label);

// The usual names of such files.
inline constexpr std::string_view kOtherTokenizerFiles[] = {"spiece.model", "tokenizer.model", "vocab.txt"};

}  // namespace spikefit::text
