#pragma once

#include <cstdint>

namespace spikefit {

// The endless sequence of windows that a run reads. Each epoch cuts the text into consecutive windows from a new
// offset, and takes every one of them once, in a new order. A window follows from the seed and its position in the
// sequence alone, so there is no state to save, and no table that grows with the text.
class WindowOrder {
 public:
  // The text must have more than `seq_len` tokens.
  WindowOrder(int64_t tokens, int64_t seq_len, int64_t seed);

  // The first token of the window at this position. Positions count from 0.
  int64_t start(int64_t position) const;
  // The first position, from this one on, at which an epoch begins.
  int64_t next_epoch(int64_t position) const;

 private:
  int64_t epoch_of(int64_t position) const;
  int64_t first_position(int64_t epoch) const;

  int64_t seq_len_;
  int64_t seed_;
  int64_t starts_;   // The number of tokens at which a window can start.
  int64_t offsets_;  // The number of tokens at which an epoch's first window can start.
};

}  // namespace spikefit
