// Cached token files of 2 and 4 bytes an id, and the record of their dataset.
#include <array>

#include "base/json.h"
#include "support/scratch_folder.h"
#include "targets.h"
#include "text/datasets/checked_file.h"
#include "text/datasets/token_file.h"
#include "text/store.h"

namespace spikefit::fuzz {
namespace {

enum File : char { kNarrow, kWide, kRecord };
constexpr int64_t kTrailerBytes = 40;

// The tokenizers have a size and no files, so a token file that is not taken cannot be made again, and is refused.
struct Home {
  Home() {
    for (const auto& [digest, size] : {std::pair{"0", int64_t{300}}, {"1", 70'000}}) {
      text::Record::write(text::pinned_folder(scratch.path()) / digest / text::kTokenizerRecord,
                          {{"vocab_size", size}});
    }
  }

  ScratchFolder scratch;
  text::Dataset dataset = text::add_dataset(scratch.path(), {scratch.write("a.txt", "a neuron fires")});
  fs::path folder = text::datasets_folder(scratch.path()) / dataset.id;
  std::string record = read_file(folder / text::kDatasetRecord, kMaxJsonBytes);
};

const Home& home() {
  static const Home one;
  return one;
}

std::string token_file(int64_t width) {
  const std::array<int64_t, 4> trailer{5, 1, width, 1};
  return std::string(5 * width, '\0').append(reinterpret_cast<const char*>(&trailer), sizeof(trailer)) + "sftokens";
}

std::vector<std::string> seeds() {
  return {char{kNarrow} + token_file(2), char{kWide} + token_file(4), char{kRecord} + home().record};
}

void read(std::string_view input) {
  const size_t file = take_choice(input, 3);
  const fs::path& path = home().scratch.path();
  const std::string digest(file == kRecord ? text::kByteTokenizer : std::to_string(file));
  overwrite(home().folder / text::kDatasetRecord, file == kRecord ? input : home().record);
  if (file != kRecord) {
    overwrite(home().folder / (digest + ".tokens"), input);
    // With checksums that match, the input gets as far as the trailer's own checks.
    text::write_checksums(home().folder / (digest + ".tokens"));
  }

  const text::TokenFile tokens =
      text::prepare_tokens(path, text::find_dataset(path, home().dataset.id), text::Tokenizer::pinned(path, digest));
  std::vector<int32_t> ids(tokens.view.count);
  tokens.view.copy(0, ids);
  require(file == kRecord || tokens.view.count * tokens.view.width + kTrailerBytes == std::ssize(input),
          "every byte is an id's or the trailer's");
  require(tokens.unknown_share() >= 0 && tokens.unknown_share() <= 1, "a share is from 0 to 1");
}

}  // namespace

const Target kTokens{"tokens", seeds, read};

}  // namespace spikefit::fuzz
