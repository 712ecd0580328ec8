// Reads the queries, keys and values of one attention head, in the forms that its products need.

enum class Part { query, key, value };

// One head of one window at one time step.
struct Head {
  Head(const Context& context, const Tensor& qkv, const op::Heads& heads, int64_t task)
      : d(qkv.columns / 3),
        size(d / heads.count),
        column(task % heads.count * size),
        time_step(task / heads.count % heads.time_steps),
        first_row(task / heads.count / heads.time_steps * heads.seq_len * heads.time_steps + time_step),
        time_steps(heads.time_steps),
        unit(heads.unit),
        scale(score_scale(size) * unit * unit),
        slope(head_slope(task % heads.count, heads.count)),
        type(qkv.type),
        bytes(along(context.rows<std::byte>(qkv), 0)) {}

  // This head's rows of an activation, by position.
  template <typename T>
  Rows<T> along(Rows<T> rows, int64_t first_column) const {
    return {rows[first_row] + first_column, rows.stride * time_steps};
  }

  // For spikes that are not bits: this head's rows of one part, by position.
  template <typename T>
  Rows<const T> numbers(Part part) const {
    return {reinterpret_cast<const T*>(bytes.data) + static_cast<int64_t>(part) * d + column, 3 * d * time_steps};
  }

  // For bits: those of channels 32 * word and on.
  uint32_t word(Part part, int64_t position, int64_t word) const {
    const int64_t first = static_cast<int64_t>(part) * d + column + 32 * word;
    const int64_t count = std::min<int64_t>(32, size - 32 * word), shift = first & 31;
    const uint32_t* at = reinterpret_cast<const uint32_t*>(bytes[position]) + (first >> 5);
    const uint64_t both = at[0] | (shift + count > 32 ? uint64_t{at[1]} << 32 : 0);
    return static_cast<uint32_t>((both >> shift) & ((uint64_t{1} << count) - 1));
  }

  int64_t d, size, column, time_step, first_row, time_steps;
  float unit;
  float scale;  // Of q·k as they are stored.
  float slope;
  DType type;
  Rows<std::byte> bytes;
};

// The positions from `first` to `end`.
struct Span {
  int64_t first, end;

  int64_t size() const { return end - first; }
};

// The keys that can matter to these queries, whose q·k is at most `largest_product`. They start at a whole vector.
Span keys_that_matter(const Head& head, Span queries, float largest_product) {
  const int64_t first = std::max<int64_t>(0, queries.first - negligible_lag(largest_product, head.scale, head.slope));
  return {first / kMaxLanes * kMaxLanes, queries.end};
}

// The softmax's numerator for a score that is this far below the largest, in base 2.
HWY_INLINE Lane softmax_weight(Lane below) {
  return hn::IfThenElseZero(below > splat(-kNegligibleScore * std::numbers::log2e_v<float>), exp2_below(below));
}

// Gathers (words, keys), with zeros up to a whole vector.
void gather_words(const Head head, Part part, Span keys, Rows<uint32_t> to) {
  for (int64_t word = 0; 32 * word < head.size; ++word) {
    for (int64_t key = keys.first; key < keys.end; ++key) to[word][key] = head.word(part, key, word);
    std::fill(to[word] + keys.end, to[word] + round_up(keys.end, kMaxLanes), 0);
  }
}

// Writes a row of floats for each position, padded with zeros, from the first row of `to` on.
void expand_spikes(const Head head, Part part, Span positions, Rows<float> to) {
  if (head.type != DType::bit) {
    return with_number(head.type, [&]<typename T>(T) HWY_ATTR {
      const Rows<const T> from = head.numbers<T>(part).from(positions.first);
      for (int64_t row = 0; row < positions.size(); ++row) {
        for_lanes(head.size,
                  [&](int64_t c, int64_t left) SPIKEFIT_LANES { store(load(from[row] + c, left), to[row] + c); });
        for (int64_t c = round_up(head.size, kLanes); c < to.stride; c += kLanes) store(splat(0), to[row] + c);
      }
    });
  }
  const auto lane_bits = hn::Shl(hn::Set(kWords, 1), hn::Iota(kWords, 0));
  for (int64_t word = 0; 32 * word < head.size; ++word) {
    const int64_t count = std::min<int64_t>(32, to.stride - 32 * word);
    for (int64_t row = 0; row < positions.size(); ++row) {
      const uint32_t bits = head.word(part, positions.first + row, word);
      for (int64_t c = 0; c < count; c += kLanes) {
        const auto fired = hn::RebindMask(kFloats, hn::TestBit(hn::Set(kWords, bits >> c), lane_bits));
        store(hn::IfThenElseZero(fired, splat(1)), to[row] + 32 * word + c);
      }
    }
  }
}

// Transposes a square of vectors in place. Each round interleaves the first half of them with the second.
HWY_INLINE void transpose_lanes(Lane (&square)[kLanes]) {
#if HWY_TARGET == HWY_AVX2  // There, a round takes twice the instructions.
  __m256 raw[kLanes];
  HWY_UNROLL(8) for (int64_t v = 0; v < kLanes; ++v) raw[v] = square[v].raw;
  transpose_eight(raw);
  HWY_UNROLL(8) for (int64_t v = 0; v < kLanes; ++v) square[v].raw = raw[v];
#else
  HWY_UNROLL(4) for (int64_t round = 1; round < kLanes; round *= 2) {
    Lane mixed[kLanes];
    HWY_UNROLL(8) for (int64_t v = 0; v < kLanes / 2; ++v) {
      mixed[2 * v] = hn::InterleaveWholeLower(kFloats, square[v], square[v + kLanes / 2]);
      mixed[2 * v + 1] = hn::InterleaveWholeUpper(kFloats, square[v], square[v + kLanes / 2]);
    }
    HWY_UNROLL(16) for (int64_t v = 0; v < kLanes; ++v) square[v] = mixed[v];
  }
#endif
}

// Writes the first kLanes rows as columns, up to a whole vector of rows of `to`. Those from `rows` on read as zeros.
template <typename T>
HWY_INLINE void transpose_rows(Rows<T> from, int64_t rows, int64_t columns, Rows<float> to) {
  for_lanes(columns, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
    Lane square[kLanes];
    HWY_UNROLL(16) for (int64_t v = 0; v < kLanes; ++v) square[v] = v < rows ? load(from[v] + c, left) : splat(0);
    transpose_lanes(square);
    HWY_UNROLL(16) for (int64_t v = 0; v < kLanes; ++v) store(square[v], to[c + v]);
  });
}

// Writes (channels, keys) for spikes that are not bits, with zeros up to a whole vector of keys.
void transpose_numbers(const Head head, Part part, Span keys, Rows<float> to) {
  with_number(head.type, [&]<typename T>(T) HWY_ATTR {
    const Rows<const T> from = head.numbers<T>(part);
    for (int64_t key = keys.first; key < round_up(keys.end, kMaxLanes); key += kLanes) {
      transpose_rows(from.from(key), keys.end - key, head.size, to.from(0, key));
    }
  });
}

// Puts the keys where scores are taken from.
void gather_keys(const Head& head, Span keys, const HeadScratch& scratch) {
  if (head.type == DType::bit) return gather_words(head, Part::key, keys, {scratch.key_words, scratch.keys});
  transpose_numbers(head, Part::key, keys, {scratch.keys_by_channel, scratch.keys});
}

// The most that any channel of the first `count` keys holds, or more.
float largest_key(const Head& head, int64_t count) {
  if (head.type == DType::bit) return 1;
  if (head.type == DType::i8) return 1 / head.unit;
  Lane largest = splat(0);
  with_number(head.type, [&]<typename T>(T) HWY_ATTR {
    const Rows<const T> keys = head.numbers<T>(Part::key);
    for (int64_t key = 0; key < count; ++key) {
      for_lanes(head.size,
                [&](int64_t c, int64_t left) SPIKEFIT_LANES { largest = hn::Max(largest, load(keys[key] + c, left)); });
    }
  });
  return hn::ReduceMax(kFloats, largest);
}

// Writes the values as (channels, keys).
void transpose_values(const Head& head, int64_t seq_len, const ThreadScratch<op::AttentionBackward>& scratch) {
  const Rows<uint32_t> words{scratch.value_words, scratch.keys};
  const Rows<float> values{scratch.values, scratch.keys};
  if (head.type != DType::bit) return transpose_numbers(head, Part::value, {0, seq_len}, values);
  gather_words(head, Part::value, {0, seq_len}, words);
  for (int64_t c = 0; c < head.size; ++c) {
    const auto bit = hn::Set(kWords, uint32_t{1} << (c & 31));
    for (int64_t key = 0; key < round_up(seq_len, kMaxLanes); key += kLanes) {
      const auto fired = hn::RebindMask(kFloats, hn::TestBit(hn::Load(kWords, words[c >> 5] + key), bit));
      store(hn::IfThenElseZero(fired, splat(1)), values[c] + key);
    }
  }
}
