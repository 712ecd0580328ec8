#pragma once

#include <cstdint>
#include <optional>

#include "text/datasets/checked_file.h"
#include "text/datasets/token_view.h"
#include "text/tokenizers/tokenizer.h"

namespace spikefit::text {

// The UTF-8 bytes that `count` tokens stand for, from the one at `first`, which is at least 1. `tokens` are those of
// all of `text`. The result is empty unless the tokens decode to exactly that stretch of the text: a tokenizer that
// loses text would otherwise seem to need very few bits for each byte.
//
// The token between two documents stands for the blank line there, so that all tokenizers count the same bytes.
std::optional<int64_t> bytes_given_back(const MendingFile& text, const Tokenizer& tokenizer, const TokenView& tokens,
                                        int64_t first, int64_t count);

// From the mean loss of `tokens`, in nats, and their bytes_given_back().
std::optional<double> bits_per_byte(double loss, int64_t tokens, std::optional<int64_t> bytes);

}  // namespace spikefit::text
