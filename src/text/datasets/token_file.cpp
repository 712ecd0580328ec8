#include "text/datasets/token_file.h"

#include <malloc.h>

#include <array>
#include <memory>

#include "base/error.h"
#include "text/datasets/stored_text.h"
#include "text/store.h"
#include "text/tokenizers/tokenize.h"

namespace spikefit::text {
namespace {

// It follows the ids. Later versions must keep the last two fields last.
struct Trailer {
  TokenCounts counts;
  int64_t width = 0;
  int64_t version = kFormatVersion;
  std::array<char, 8> magic{'s', 'f', 't', 'o', 'k', 'e', 'n', 's'};
};

// Windows are read, not mapped: the pages of a mapping would add up to the whole file in the trainer's resident size.
TokenFile view_tokens(InputFile file, const Dataset& dataset, TokenCounts counts, int width) {
  const auto read = [shared = std::make_shared<InputFile>(std::move(file))](int64_t offset, std::span<std::byte> out) {
    shared->read_at(offset, out.data(), out.size());
  };
  return {{read, counts.tokens, width}, dataset.bytes, counts.unknown};
}

// Empty if there is no such file, or it is not whole.
std::optional<TokenFile> open_token_file(const fs::path& path, const Dataset& dataset, int width) {
  if (std::error_code ignored; !fs::exists(path, ignored)) return std::nullopt;
  InputFile file(path);
  Trailer trailer;
  const int64_t id_bytes = file.size() - static_cast<int64_t>(sizeof(trailer));
  if (id_bytes < 0) return std::nullopt;
  file.read_at(id_bytes, &trailer, sizeof(trailer));
  if (trailer.magic != Trailer().magic) return std::nullopt;
  check_format_version(trailer.version, kFormatVersion, path);
  const auto [tokens, unknown] = trailer.counts;
  if (trailer.width != width || id_bytes % width != 0 || tokens != id_bytes / width) return std::nullopt;
  if (unknown < 0 || unknown > tokens) return std::nullopt;
  return view_tokens(std::move(file), dataset, trailer.counts, width);
}

}  // namespace

TokenFile prepare_tokens(const fs::path& home, const Dataset& dataset, const Tokenizer& tokenizer,
                         const TokenizeProgress& progress) {
  InputFile text = open_stored_text(home, dataset);
  if (tokenizer.is_byte() && dataset.documents == 1) {
    const TokenCounts counts{text.size(), 0};
    return view_tokens(std::move(text), dataset, counts, 1);
  }

  const int width = tokenizer.is_byte() ? 1 : tokenizer.vocab_size() <= 65536 ? 2 : 4;
  const fs::path path = text.path().parent_path() / (tokenizer.digest() + ".tokens");
  if (auto cached = open_token_file(path, dataset, width)) return *std::move(cached);

  AtomicFile out(path);
  const Trailer trailer{tokenize(std::move(text), tokenizer, width, out, progress), width};
  out.write(&trailer, sizeof(trailer));
  // The caller may go on to train for days, so give back what the tokenizer took.
  ::malloc_trim(0);
  if (auto made_meanwhile = open_token_file(path, dataset, width)) return *std::move(made_meanwhile);
  out.commit();
  return view_tokens(InputFile(path), dataset, trailer.counts, width);
}

}  // namespace spikefit::text
