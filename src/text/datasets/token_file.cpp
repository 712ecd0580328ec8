#include "text/datasets/token_file.h"

#include <malloc.h>

#include <array>
#include <optional>

#include "base/error.h"
#include "text/datasets/stored_text.h"
#include "text/store.h"
#include "text/tokenizers/tokenize.h"

namespace spikefit::text {
namespace {

// What follows the ids in a token file. Later versions must keep the last two fields last.
struct Trailer {
  TokenCounts counts;
  int64_t width = 0;
  int64_t version = kFormatVersion;
  std::array<char, 8> magic{'s', 'f', 't', 'o', 'k', 'e', 'n', 's'};
};
constexpr auto kTrailerBytes = static_cast<int64_t>(sizeof(Trailer));

// Windows are read, not mapped: the pages of a mapping would add up to the whole file in the trainer's resident size.
TokenFile view_tokens(MendingFile file, const Dataset& dataset, TokenCounts counts, int width) {
  const auto read = [file = std::move(file)](int64_t offset, std::span<std::byte> out) {
    file.read_at(offset, out.data(), out.size());
  };
  return {{read, counts.tokens, width}, dataset.bytes, counts.unknown};
}

// The token file of one dataset and one tokenizer.
struct TokenCache {
  struct Opened {
    CheckedFile file;
    TokenCounts counts;
  };

  fs::path home;
  Dataset dataset;
  Tokenizer tokenizer;
  int width = tokenizer.is_byte() ? 1 : tokenizer.vocab_size() <= 65536 ? 2 : 4;
  fs::path path = datasets_folder(home) / dataset.id / (tokenizer.digest() + ".tokens");

  // A file that a later spikefit wrote must not be taken for a damaged one, and replaced.
  void refuse_newer() const {
    if (std::error_code ignored; !fs::exists(path, ignored)) return;
    const InputFile file(path);
    Trailer trailer;
    if (file.size() < kTrailerBytes) return;
    file.read_at(file.size() - kTrailerBytes, &trailer, sizeof(trailer));
    if (trailer.magic == Trailer().magic) check_format_version(trailer.version, kFormatVersion, path);
  }

  // Empty if the file is missing or damaged, or has no checksums, as in format version 1.
  std::optional<Opened> open(Check check) const {
    refuse_newer();
    std::optional<CheckedFile> file = CheckedFile::open(path);
    if (!file) return std::nullopt;
    Trailer trailer;
    const int64_t id_bytes = file->size() - kTrailerBytes;
    if (!file->read_at(id_bytes, &trailer, sizeof(trailer)) || trailer.magic != Trailer().magic) return std::nullopt;
    const auto [tokens, unknown] = trailer.counts;
    if (trailer.width != width || id_bytes % width != 0 || tokens != id_bytes / width) return std::nullopt;
    if (unknown < 0 || unknown > tokens || !passes(*file, check)) return std::nullopt;
    return Opened{*std::move(file), trailer.counts};
  }

  Opened open_or_make(Check check, const TokenizeProgress& progress) const {
    if (auto cached = open(check)) return *std::move(cached);
    CheckedWriter out(path);
    const Trailer trailer{tokenize(open_stored_text(home, dataset), tokenizer, width, out, progress), width};
    out.write({reinterpret_cast<const char*>(&trailer), sizeof(trailer)});
    // The caller may go on to train for days, so give back the memory that the tokenizer took.
    ::malloc_trim(0);
    if (auto made_meanwhile = open(Check::whole)) return *std::move(made_meanwhile);
    out.commit_as(path);
    if (auto made = open(Check::quick)) return *std::move(made);
    fail(ErrorKind::damaged, "damaged_again", "{path} is damaged, even after it was written again. Check the disk.",
         path.string());
  }
};

}  // namespace

TokenFile prepare_tokens(const fs::path& home, const Dataset& dataset, const Tokenizer& tokenizer,
                         const TokenizeProgress& progress) {
  const MendingFile text = open_stored_text(home, dataset);
  if (tokenizer.is_byte() && dataset.documents == 1) return view_tokens(text, dataset, {text.size(), 0}, 1);

  const TokenCache cache{home, dataset, tokenizer};
  auto [file, counts] = cache.open_or_make(Check::quick, progress);
  const auto make_again = [cache] { return cache.open_or_make(Check::whole, {}).file; };
  return view_tokens({std::move(file), make_again}, dataset, counts, cache.width);
}

}  // namespace spikefit::text
