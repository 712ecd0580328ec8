// Transposes spikes, in squares of 64 by 64 bits, a square to each 64-bit lane.

inline constexpr hn::Repartition<uint64_t, decltype(kFloats)> kLongs;
inline constexpr int64_t kSquares = kLanes / 2;

// In place, by swapping ever smaller off-diagonal squares.
HWY_INLINE void transpose_squares(uint64_t (&squares)[64][kSquares]) {
  uint64_t low = 0xffffffff;
  HWY_UNROLL(6) for (int size = 32; size > 0; size /= 2) {
    for (int first = 0; first < 64; first += 2 * size) {
      for (int row = first; row < first + size; ++row) {
        const auto upper = hn::Load(kLongs, squares[row]), lower = hn::Load(kLongs, squares[row + size]);
        const auto differing = (hn::ShiftRightSame(upper, size) ^ lower) & hn::Set(kLongs, low);
        hn::Store(upper ^ hn::ShiftLeftSame(differing, size), kLongs, squares[row]);
        hn::Store(lower ^ differing, kLongs, squares[row + size]);
      }
    }
    low ^= low << (size / 2);
  }
}

// Writes the rows of `from` between `first` and `end`, which are multiples of 64, as those columns of `to`. Rows from
// `rows` on are zeros.
void transpose_bits(Rows<uint64_t> from, int64_t rows, int64_t first, int64_t end, Rows<uint64_t> to) {
  alignas(64) uint64_t squares[64][kSquares] = {};
  const int64_t words = from.stride, last = end / 64 * words;
  for (int64_t start = first / 64 * words; start < last; start += kSquares) {
    const int64_t count = std::min(kSquares, last - start);
    for (int64_t square = 0; square < count; ++square) {
      const int64_t top = (start + square) / words * 64, word = (start + square) % words;
      fetch(from[top + 128] + word * 64, 64);
      for (int64_t row = 0; row < 64; ++row) squares[row][square] = top + row < rows ? from[top + row][word] : 0;
    }
    transpose_squares(squares);
    for (int64_t square = 0; square < count; ++square) {
      const Rows<uint64_t> place = to.from((start + square) % words * 64, (start + square) / words);
      for (int64_t row = 0; row < 64; ++row) *place[row] = squares[row][square];
    }
  }
}
