#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "text/datasets/dataset.h"
#include "text/datasets/token_view.h"
#include "text/tokenizers/tokenizer.h"

namespace spikefit::text {

// A dataset's tokens, readable for as long as a copy of the view lives, even if the dataset is deleted.
struct TokenFile {
  TokenView view;
  int64_t text_bytes = 0;  // The size of the text that all of `view` encodes, for bits per byte.
  int64_t unknown_tokens = 0;

  double unknown_share() const {
    return view.count == 0 ? 0 : static_cast<double>(unknown_tokens) / static_cast<double>(view.count);
  }
};

// Told the share done, from 0 to 1, a few times a second, on the caller's thread. It may throw to stop the work.
using TokenizeProgress = std::function<void(double)>;

// Opens the cached token file, first making it on all cores if there is none. A cached one loads no module. The view
// checks each block that it reads: a damaged token file is made again, and a damaged text fails as `damaged`.
TokenFile prepare_tokens(const fs::path& home, const Dataset& dataset, const Tokenizer& tokenizer,
                         const TokenizeProgress& progress = {});

// What `clean` may remove: the token files of datasets whose id is not in `datasets`, stored tokenizers that have no
// name and whose digest is not in `tokenizers`, and what dead processes left half-written. It changes nothing.
std::vector<fs::path> unused_caches(const fs::path& home, const std::set<std::string>& datasets,
                                    const std::set<std::string>& tokenizers);

}  // namespace spikefit::text
