#include "train/window_order.h"

#include <algorithm>
#include <bit>

#include "base/random.h"

namespace spikefit {
namespace {

constexpr uint64_t kOffsetStream = 0;
constexpr uint64_t kOrderStream = 1;
constexpr uint64_t kFeistelRounds = 8;

// Where a random permutation of 0 to count - 1, chosen by the key, sends the index. A Feistel network permutes the
// numbers below a power of four. Applying it again until the result is below `count` ("cycle walking") restricts it to
// that range, and takes at most four passes on average.
int64_t permuted(int64_t index, int64_t count, uint64_t key) {
  const auto half_bits = (std::bit_width(static_cast<uint64_t>(count)) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half_bits) - 1;
  auto value = static_cast<uint64_t>(index);
  do {
    for (uint64_t round = 0; round < kFeistelRounds; ++round) {
      const uint64_t low = value & mask;
      value = low << half_bits | ((value >> half_bits) ^ (random_bits(key, round, low) & mask));
    }
  } while (value >= static_cast<uint64_t>(count));
  return static_cast<int64_t>(value);
}

}  // namespace

WindowOrder::WindowOrder(int64_t tokens, int64_t seq_len, int64_t seed)
    : seq_len_(seq_len), seed_(seed), starts_(tokens - seq_len), offsets_(std::min(seq_len, starts_)) {}

// A small offset leaves room for one window more than a large one, so epochs have two lengths, whose mean is
// starts_ / offsets_. Mixing the two lengths evenly, and not at random, lets a division find any position's epoch.
int64_t WindowOrder::epoch_of(int64_t position) const {
  return static_cast<int64_t>(static_cast<__int128_t>(position) * offsets_ / starts_);
}

int64_t WindowOrder::first_position(int64_t epoch) const {
  return static_cast<int64_t>((static_cast<__int128_t>(epoch) * starts_ + offsets_ - 1) / offsets_);
}

int64_t WindowOrder::next_epoch(int64_t position) const {
  return position == 0 ? 0 : first_position(epoch_of(position - 1) + 1);
}

int64_t WindowOrder::start(int64_t position) const {
  const int64_t epoch = epoch_of(position);
  const int64_t first = first_position(epoch);
  const int64_t windows = first_position(epoch + 1) - first;
  // The offsets that leave room for exactly this many windows.
  const int64_t least = std::max<int64_t>(0, starts_ - windows * seq_len_);
  const int64_t end = std::min(offsets_, starts_ - (windows - 1) * seq_len_);
  const int64_t offset = least + random_below(random_bits(seed_, kOffsetStream, epoch), end - least);
  return offset + seq_len_ * permuted(position - first, windows, random_bits(seed_, kOrderStream, epoch));
}

}  // namespace spikefit
