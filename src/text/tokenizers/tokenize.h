#pragma once

#include "text/datasets/checked_file.h"
#include "text/datasets/token_file.h"

namespace spikefit::text {

struct TokenCounts {
  int64_t tokens = 0;
  int64_t unknown = 0;
};

// Writes the ids of a dataset's stored text, `width` bytes each, using all cores and a few MiB for each.
TokenCounts tokenize(MendingFile text, const Tokenizer& tokenizer, int width, CheckedWriter& out,
                     const TokenizeProgress& progress);

}  // namespace spikefit::text
