#pragma once

#include "text/datasets/token_file.h"

namespace spikefit::text {

struct TokenCounts {
  int64_t tokens = 0;
  int64_t unknown = 0;
};

// Writes the ids of a dataset's stored text, `width` bytes each, using all cores and a few MiB for each.
TokenCounts tokenize(InputFile text, const Tokenizer& tokenizer, int width, AtomicFile& out,
                     const TokenizeProgress& progress);

}  // namespace spikefit::text
