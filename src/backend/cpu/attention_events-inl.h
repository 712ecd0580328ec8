// Attention on bits, for whole windows and vectors of eight floats. A product that has spikes on one side sums the rows
// that fired. It takes square tiles of queries and keys, and a lane is a query unless it says not.

inline constexpr int64_t kSide = EventHeadScratch::kSide;
inline constexpr int64_t kSideVectors = kSide / kLanes;

// sums += the rows of a tile whose bits are set in `picks`.
HWY_INLINE void add_picked(uint32_t picks, const float* tile, Lane (&sums)[kSideVectors]) {
  for (; picks != 0; picks &= picks - 1) {
    const float* row = tile + kSide * hwy::Num0BitsBelowLS1Bit_Nonzero64(picks);
    HWY_UNROLL(4) for (int64_t v = 0; v < kSideVectors; ++v) sums[v] += load(row + v * kLanes);
  }
}

// Each of `count` rows of `to` += the rows of `tile` that it picks.
HWY_INLINE void add_each_picked(const uint32_t* picks, int64_t count, const float* tile, float* to) {
  for (int64_t row = 0; row < count; ++row, to += kSide) {
    Lane sums[kSideVectors];
    HWY_UNROLL(4) for (int64_t v = 0; v < kSideVectors; ++v) sums[v] = load(to + v * kLanes);
    add_picked(picks[row], tile, sums);
    HWY_UNROLL(4) for (int64_t v = 0; v < kSideVectors; ++v) store(sums[v], to + v * kLanes);
  }
}

// Both sizes are whole vectors.
void transpose_floats(Rows<float> from, int64_t rows, int64_t columns, Rows<float> to) {
  for (int64_t row = 0; row < rows; row += kLanes) transpose_rows(from.from(row), kLanes, columns, to.from(0, row));
}

// The bits of one part of a head, for one tile's positions. Those from `seq_len` on have none.
void gather_tile(const Head head, Part part, int64_t first, int64_t seq_len, Rows<uint32_t> by_position) {
  for (int64_t word = 0; kSide * word < head.size; ++word) {
    for (int64_t at = 0; at < kSide; ++at) {
      by_position[word][at] = first + at < seq_len ? head.word(part, first + at, word) : 0;
    }
  }
}

// From a word of channels for each position to a word of positions for each channel.
void transpose_words(Rows<uint32_t> by_position, int64_t words, uint32_t* by_channel) {
  for (int64_t word = 0; word < words; ++word) {
    hn::Vec<decltype(kWords)> bits[kSideVectors];
    HWY_UNROLL(4) for (int64_t v = 0; v < kSideVectors; ++v) bits[v] = hn::Load(kWords, by_position[word] + v * kLanes);
    for (int64_t c = kSide - 1; c >= 0; --c) {
      uint32_t picks = 0;
      HWY_UNROLL(4) for (int64_t v = 0; v < kSideVectors; ++v) {
        picks |= hn::BitsFromMask(kInts, hn::IsNegative(hn::BitCast(kInts, bits[v]))) << v * kLanes;
        bits[v] += bits[v];
      }
      by_channel[word * kSide + c] = picks;
    }
  }
}

// Fills `weights` with the softmax's numerators for the tile of queries that ends with the keys, and `inverses` with
// 1 / their sums. A negligible key's is exactly 0, so that a query's result does not depend on those after it.
template <bool OneWord>
void weigh_tiles(const Head& head, Span keys, const EventHeadScratch& scratch, float* inverses) {
  constexpr float kLog2e = std::numbers::log2e_v<float>;
  const Lane scale = splat(head.scale * kLog2e), slope = splat(head.slope * kLog2e);
  const int64_t words = OneWord ? 1 : scratch.words, pitch = scratch.keys;
  const uint32_t *key_words = scratch.key_words, *query_words = scratch.query_words;
  for (int64_t c = 0; c < kSide; c += kLanes) {
    const int64_t query = keys.end - kSide + c, end = query + kLanes;
    const Rows<float> weights{scratch.weights + c, kSide};
    Lane lag = hn::Iota(kFloats, query - keys.first), best = splat(0), sum = splat(0);
    for (int64_t key = keys.first; key < end; ++key, lag -= splat(1)) {
      auto shared = hn::Zero(kWords);
      for (int64_t word = 0; word < words; ++word) {
        shared += hn::PopulationCount(hn::Set(kWords, key_words[word * pitch + key]) &
                                      hn::Load(kWords, query_words + word * kSide + c));
      }
      Lane score = hn::NegMulAdd(slope, lag, scale * hn::ConvertTo(kFloats, hn::BitCast(kInts, shared)));
      if (key > query) score = select(lag < splat(0), splat(-HUGE_VALF), score);
      best = hn::Max(best, score);
      store(score, weights[key]);
    }
    for (int64_t key = keys.first; key < end; ++key) {
      const Lane weight = softmax_weight(load(weights[key]) - best);
      sum += weight;
      store(weight, weights[key]);
    }
    for (int64_t key = end; key < keys.end; ++key) store(splat(0), weights[key]);
    store(splat(1) / sum, inverses + c);
  }
}

// Gathers the tile of positions from `first` on, after the earlier ones, and weighs the keys that matter to its
// queries.
Span weigh_queries(const Head& head, int64_t first, int64_t seq_len, const EventHeadScratch& scratch, float* inverses) {
  const Rows<uint32_t> query_words{scratch.query_words, kSide};
  gather_tile(head, Part::key, first, seq_len, {scratch.key_words + first, scratch.keys});
  gather_tile(head, Part::value, first, seq_len, {scratch.value_words + first, scratch.keys});
  gather_tile(head, Part::query, first, seq_len, query_words);
  size_t most = 0;
  for (int64_t row = 0; row < kSide; ++row) {
    size_t spikes = 0;
    for (int64_t word = 0; word < scratch.words; ++word) spikes += hwy::PopCount(query_words[word][row]);
    most = std::max(most, spikes);
  }
  Span keys = keys_that_matter(head, {first, first + kSide}, static_cast<float>(most));
  keys.first -= keys.first % kSide;
  (scratch.words == 1 ? weigh_tiles<true> : weigh_tiles<false>)(head, keys, scratch, inverses);
  return keys;
}

void attend_by_events(const Context& context, const op::Attention& op, const Head& head,
                      const EventHeadScratch& scratch) {
  const int64_t seq_len = op.heads.seq_len, channels = scratch.channels, words = scratch.words;
  const Rows<float> read = head.along(context.rows(op.read), head.column), by_query{scratch.by_query, channels};
  for (int64_t first = 0; first < seq_len; first += kSide) {
    const int64_t count = std::min(kSide, seq_len - first);
    for (int64_t row = 0; row < count; ++row) fetch(read[first + row], head.size);
    float inverses[kSide];
    const Span keys = weigh_queries(head, first, seq_len, scratch, inverses);
    transpose_words({scratch.value_words + first, scratch.keys}, words, scratch.picks + first * words);
    std::fill_n(scratch.by_channel, channels * kSide, 0);
    for (int64_t key = keys.first; key < keys.end; key += kSide) {
      add_each_picked(scratch.picks + key * words, head.size, scratch.weights + key * kSide, scratch.by_channel);
    }
    transpose_floats({scratch.by_channel, kSide}, channels, kSide, by_query);
    for (int64_t row = 0; row < count; ++row)
      copy_row(by_query[row], read[first + row], head.size, inverses[row] * head.unit);
  }
}

// Writes the gradient of the numerators, and for each query its mean under the softmax.
void find_weight_gradients(Span keys, const EventGradientScratch& scratch, const float* inverses, float* query_means) {
  const Rows<float> weights{scratch.weights, kSide}, gradient{scratch.weight_gradient, kSide};
  Lane means[kSideVectors];
  HWY_UNROLL(4) for (Lane& mean : means) mean = splat(0);
  for (int64_t key = keys.first; key < keys.end; ++key) {
    Lane sums[kSideVectors];
    HWY_UNROLL(4) for (Lane& sum : sums) sum = splat(0);
    for (int64_t word = 0; word < scratch.words; ++word) {
      add_picked(scratch.value_words[word * scratch.keys + key], scratch.by_channel + word * kSide * kSide, sums);
    }
    HWY_UNROLL(4) for (int64_t v = 0; v < kSideVectors; ++v) {
      means[v] = hn::MulAdd(sums[v], load(weights[key] + v * kLanes), means[v]);
      store(sums[v], gradient[key] + v * kLanes);
    }
  }
  for (int64_t v = 0; v < kSideVectors; ++v) store(means[v] * load(inverses + v * kLanes), query_means + v * kLanes);
}

// Writes the gradient of the scores for the tile of keys from `first` on, both ways round.
void find_score_gradients(int64_t first, const EventGradientScratch& scratch, const float* means) {
  const Rows<float> weights{scratch.weights, kSide}, gradient{scratch.weight_gradient, kSide};
  const Rows<float> scores{scratch.scores_by_key, kSide}, turned{scratch.scores_by_query, kSide};
  for (int64_t row = 0; row < kSide; row += kLanes) {
    for (int64_t c = 0; c < kSide; c += kLanes) {
      const Lane mean = load(means + c);
      Lane square[kLanes];
      HWY_UNROLL(8) for (int64_t v = 0; v < kLanes; ++v) {
        square[v] = load(weights[first + row + v] + c) * (load(gradient[first + row + v] + c) - mean);
        store(square[v], scores[row + v] + c);
      }
      transpose_lanes(square);
      HWY_UNROLL(8) for (int64_t v = 0; v < kLanes; ++v) store(square[v], turned[c + v] + row);
    }
  }
}

void attend_backward_by_events(const Context& context, const op::AttentionBackward& op, const Head& head,
                               const EventGradientScratch& scratch) {
  // Under `mixed`, a tile is left out if every weight in it is below this share of its query's largest.
  const float least_weight = context.precision == Precision::mixed ? 0x1p-14F : 0;
  const int64_t seq_len = op.heads.seq_len, channels = scratch.channels, size = head.size, words = scratch.words;
  const Rows<uint32_t> key_words{scratch.key_words, scratch.keys}, query_words{scratch.query_words, kSide};
  const Rows<float> by_query{scratch.by_query, channels}, d_values{scratch.value_gradient, channels};
  const auto from = head.along(context.rows(op.read_gradient), head.column);
  const auto to = head.along(context.rows(op.qkv_gradient), head.column);
  const auto write_back = [&](float* by_channel, int64_t first, int64_t column) HWY_ATTR {
    transpose_floats({by_channel, kSide}, channels, kSide, by_query);
    for (int64_t row = 0; row < kSide && first + row < seq_len; ++row) {
      copy_row(by_query[row], to[first + row] + column, size, head.scale);
    }
  };
  std::fill_n(scratch.key_gradient, scratch.keys * channels, 0);
  std::fill_n(d_values.data, scratch.keys * channels, 0);

  for (int64_t first = 0; first < seq_len; first += kSide) {
    for (int64_t row = first; row < std::min(first + kSide, seq_len); ++row) {
      fetch(from[row], size);
      for (int64_t part = 0; part < 3; ++part) fetch(to[row] + part * head.d, size);
    }
    float inverses[kSide];
    Span keys = weigh_queries(head, first, seq_len, scratch, inverses);
    transpose_words(key_words.from(0, first), words, scratch.picks + first * words);
    transpose_words(query_words, words, scratch.query_picks);
    while (keys.first < first &&
           largest_magnitude(scratch.weights + keys.first * kSide, kSide * kSide) < least_weight) {
      keys.first += kSide;
    }

    std::fill_n(by_query.data, kSide * channels, 0);
    for (int64_t row = 0; row < kSide && first + row < seq_len; ++row) {
      copy_row(from[first + row], by_query[row], size, inverses[row]);
    }
    // A key has weights only for the queries from itself on.
    for (int64_t key = keys.first; key < keys.end; key += kLanes) {
      const int64_t query = std::max<int64_t>(key - first, 0);
      multiply({kLanes,
                channels,
                kSide - query,
                scratch.weights + key * kSide + query,
                {kSide, 1},
                by_query.from(query),
                d_values.from(key),
                true});
    }
    transpose_floats(by_query, kSide, channels, {scratch.by_channel, kSide});
    float means[kSide];
    find_weight_gradients(keys, scratch, inverses, means);

    float* d_queries = scratch.by_channel;
    std::fill_n(d_queries, channels * kSide, 0);
    for (int64_t key = keys.first; key < keys.end; key += kSide) {
      find_score_gradients(key, scratch, means);
      add_each_picked(scratch.picks + key * words, size, scratch.scores_by_key, d_queries);
      add_each_picked(scratch.query_picks, size, scratch.scores_by_query, scratch.key_gradient + key * channels);
    }
    write_back(d_queries, first, 0);
  }
  for (int64_t first = 0; first < seq_len; first += kSide) {
    write_back(scratch.key_gradient + first * channels, first, head.d);
  }
  for (int64_t key = 0; key < seq_len; ++key) copy_row(d_values[key], to[key] + 2 * head.d, size);
}
