#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace spikefit::text {

// A word-level vocabulary always has <eos> and <unk>.
inline constexpr int64_t kSpecialWords = 2;

// The tokenizer.json of the commonest words in the text that `next` gives until it gives none. Words lie between white
// space, each line ends in <eos>, and any other word is <unk>, as in Penn Treebank and WikiText.
std::string learn_words(const std::function<std::string_view()>& next, int64_t vocab_size);

}  // namespace spikefit::text
