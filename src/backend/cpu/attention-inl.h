// Causal attention on spikes. A score is a popcount, keys too far back to matter are skipped, and the backward pass
// makes the weights again.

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
        scale(score_scale(size)),
        slope(head_slope(task % heads.count, heads.count)),
        bits(along(context.rows<uint32_t>(qkv), 0)) {}

  // This head's rows of an activation, by position.
  template <typename T>
  Rows<T> along(Rows<T> rows, int64_t first_column) const {
    return {rows[first_row] + first_column, rows.stride * time_steps};
  }

  // The spikes of channels 32 * word and on.
  uint32_t word(Part part, int64_t position, int64_t word) const {
    const int64_t first = static_cast<int64_t>(part) * d + column + 32 * word;
    const int64_t count = std::min<int64_t>(32, size - 32 * word), shift = first & 31;
    const uint32_t* at = bits[position] + (first >> 5);
    const uint64_t both = at[0] | (shift + count > 32 ? uint64_t{at[1]} << 32 : 0);
    return static_cast<uint32_t>((both >> shift) & ((uint64_t{1} << count) - 1));
  }

  int64_t d, size, column, time_step, first_row, time_steps;
  float scale, slope;
  Rows<uint32_t> bits;
};

// The positions from `first` to `end`.
struct Span {
  int64_t first, end;

  int64_t size() const { return end - first; }
};

// Gathers (words, keys), with zeros up to a whole vector.
void gather_words(const Head head, Part part, Span keys, Rows<uint32_t> to) {
  for (int64_t word = 0; 32 * word < head.size; ++word) {
    for (int64_t key = keys.first; key < keys.end; ++key) to[word][key] = head.word(part, key, word);
    std::fill(to[word] + keys.end, to[word] + round_up(keys.end, kMaxLanes), 0);
  }
}

// Writes a row of 0s and 1s for each position, from the first row of `to` on.
void expand_spikes(const Head head, Part part, Span positions, Rows<float> to) {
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

// Gathers the queries' words, and returns the keys that can matter to them. It starts at a whole vector.
Span gather_queries(const Head& head, Span queries, const HeadScratch& scratch) {
  int64_t most = 0;
  uint32_t* to = scratch.query_words;
  for (int64_t query = queries.first; query < queries.end; ++query) {
    int64_t spikes = 0;
    for (int64_t word = 0; word < scratch.words; ++word) {
      *to = head.word(Part::query, query, word);
      spikes += static_cast<int64_t>(hwy::PopCount(*to++));
    }
    most = std::max(most, spikes);
  }
  const int64_t first = std::max<int64_t>(0, queries.first - negligible_lag(most, head.scale, head.slope));
  return {first / kMaxLanes * kMaxLanes, queries.end};
}

// Fills `weights` with the softmax's numerators, and `inverses` with 1 / their sums. A negligible key's is exactly 0,
// so that a query's result does not depend on the others that it is taken with.
void weigh_keys(const Head& head, Span queries, Span keys, const HeadScratch& scratch, float* inverses) {
  constexpr float kLog2e = std::numbers::log2e_v<float>;
  const int64_t end = round_up(keys.end, kMaxLanes), words = scratch.words, pitch = scratch.keys;
  const Lane scale = splat(head.scale * kLog2e), slope = splat(head.slope * kLog2e);
  float best[HeadScratch::kQueries];
  for (int64_t row = 0; row < queries.size(); ++row) {
    const uint32_t* query = scratch.query_words + row * words;
    const uint32_t* key_words = scratch.key_words;
    float* scores = scratch.weights + row * pitch;
    Lane lag = splat(static_cast<float>(queries.first + row - keys.first)) - hn::Iota(kFloats, 0);
    Lane highest = splat(0);
    for (int64_t key = keys.first; key < end; key += kLanes, lag -= splat(kLanes)) {
      auto shared = hn::Zero(kWords);
      for (int64_t word = 0; word < words; ++word) {
        shared += hn::PopulationCount(hn::Set(kWords, query[word]) & hn::Load(kWords, key_words + word * pitch + key));
      }
      const Lane score = hn::NegMulAdd(slope, lag, scale * hn::ConvertTo(kFloats, hn::BitCast(kInts, shared)));
      const Lane causal = select(lag < splat(0), splat(-2 * kNegligibleScore), score);
      highest = hn::Max(highest, causal);
      store(causal, scores + key);
    }
    best[row] = hn::ReduceMax(kFloats, highest);
  }
  for (int64_t row = 0; row < queries.size(); ++row) {
    float* weights = scratch.weights + row * pitch;
    Lane sum = splat(0);
    for (int64_t key = keys.first; key < end; key += kLanes) {
      const Lane below = load(weights + key) - splat(best[row]);
      const Lane weight = hn::IfThenElseZero(below > splat(-kNegligibleScore * kLog2e), exp2_below(below));
      sum += weight;
      store(weight, weights + key);
    }
    inverses[row] = 1 / total(sum);
  }
}

// Calls body(Head, thread) for every head.
template <typename Body>
void split_heads(const Context& context, const Tensor& qkv, const op::Heads& heads, const Body& body) {
  context.split(qkv.rows / heads.seq_len * heads.count, qkv.size(), [&](const Share& share) HWY_ATTR {
    for (int64_t task = share.first; task < share.end; ++task) body(Head(context, qkv, heads, task), share.thread);
  });
}

void run(const Context& context, const op::Attention& op) {
  const int64_t position = op.position ? *context.data<int32_t>(op.position) : 0;
  const Span wanted{position, op.position ? position + 1 : op.heads.seq_len};
  split_heads(context, op.qkv, op.heads, [&](const Head& head, int thread) HWY_ATTR {
    const HeadScratch scratch = context.thread_scratch(op, thread);
    const Rows<float> values{scratch.values, scratch.channels}, result{scratch.result, scratch.channels};
    const Rows<float> read = head.along(context.rows(op.read), head.column);
    for (int64_t first = wanted.first; first < wanted.end; first += HeadScratch::kQueries) {
      const Span queries{first, std::min(first + HeadScratch::kQueries, wanted.end)};
      const Span keys = gather_queries(head, queries, scratch);
      if (first == wanted.first) {
        gather_words(head, Part::key, {keys.first, wanted.end}, {scratch.key_words, scratch.keys});
        expand_spikes(head, Part::value, {keys.first, wanted.end}, values.from(keys.first));
      }
      float inverses[HeadScratch::kQueries];
      weigh_keys(head, queries, keys, scratch, inverses);
      multiply({queries.size(),
                scratch.channels,
                keys.size(),
                scratch.weights + keys.first,
                {scratch.keys, 1},
                values.from(keys.first),
                result,
                false});
      for (int64_t row = 0; row < queries.size(); ++row) {
        copy_row(result[row], read[first - wanted.first + row], head.size, inverses[row]);
      }
    }
  });
}

// Writes the values as (channels, keys).
void transpose_values(const Head& head, int64_t seq_len, const ThreadScratch<op::AttentionBackward>& scratch) {
  const Rows<uint32_t> words{scratch.value_words, scratch.keys};
  const Rows<float> values{scratch.values, scratch.keys};
  gather_words(head, Part::value, {0, seq_len}, words);
  for (int64_t c = 0; c < head.size; ++c) {
    const auto bit = hn::Set(kWords, uint32_t{1} << (c & 31));
    for (int64_t key = 0; key < round_up(seq_len, kMaxLanes); key += kLanes) {
      const auto fired = hn::RebindMask(kFloats, hn::TestBit(hn::Load(kWords, words[c >> 5] + key), bit));
      store(hn::IfThenElseZero(fired, splat(1)), values[c] + key);
    }
  }
}

// In place, from the gradient of a query's numerators to that of its scores.
HWY_INLINE void softmax_backward(float* gradient, const float* weights, int64_t count, float inverse) {
  const Lane mean = splat(dot(gradient, weights, count) * inverse);
  for (int64_t key = 0; key < count; key += kLanes) {
    store(load(weights + key) * (load(gradient + key) - mean), gradient + key);
  }
}

template <typename Operand>
void attend_backward(const Context& context, const op::AttentionBackward& op, const Head& head,
                     const ThreadScratch<op::AttentionBackward>& scratch) {
  const int64_t seq_len = op.heads.seq_len, channels = scratch.channels, pitch = scratch.keys, size = head.size;
  const Rows<float> key_floats{scratch.key_floats, channels}, query_floats{scratch.query_floats, channels};
  const Rows<float> d_keys{scratch.key_gradient, channels}, d_values{scratch.value_gradient, channels};
  const Rows<float> d_read{scratch.read_gradient, channels}, d_queries{scratch.result, channels};
  const auto from = head.along(context.rows<Operand>(op.read_gradient), head.column);
  const auto to = head.along(context.rows<Operand>(op.qkv_gradient), head.column);

  gather_words(head, Part::key, {0, seq_len}, {scratch.key_words, pitch});
  expand_spikes(head, Part::key, {0, seq_len}, key_floats);
  transpose_values(head, seq_len, scratch);
  std::fill_n(d_keys.data, seq_len * channels, 0);
  std::fill_n(d_values.data, seq_len * channels, 0);
  std::fill_n(d_read.data, HeadScratch::kQueries * channels, 0);

  for (int64_t first = 0; first < seq_len; first += HeadScratch::kQueries) {
    const Span queries{first, std::min(first + HeadScratch::kQueries, seq_len)};
    const Span keys = gather_queries(head, queries, scratch);
    const int64_t count = queries.size(), padded = round_up(keys.size(), kMaxLanes);
    const Rows<float> weights{scratch.weights + keys.first, pitch}, d_scores{scratch.score_gradient, pitch};
    float inverses[HeadScratch::kQueries];
    weigh_keys(head, queries, keys, scratch, inverses);
    expand_spikes(head, Part::query, queries, query_floats);
    for (int64_t row = 0; row < count; ++row) copy_row(from[first + row], d_read[row], size, inverses[row]);

    multiply({keys.size(), channels, count, weights.data, {1, pitch}, d_read, d_values.from(keys.first), true});
    multiply({count, padded, size, d_read.data, {channels, 1}, {scratch.values + keys.first, pitch}, d_scores, false});
    for (int64_t row = 0; row < count; ++row) softmax_backward(d_scores[row], weights[row], padded, inverses[row]);
    multiply({keys.size(), channels, count, d_scores.data, {1, pitch}, query_floats, d_keys.from(keys.first), true});
    multiply({count, channels, keys.size(), d_scores.data, {pitch, 1}, key_floats.from(keys.first), d_queries, false});
    for (int64_t row = 0; row < count; ++row) copy_row(d_queries[row], to[first + row], size, head.scale);
  }
  for (int64_t key = 0; key < seq_len; ++key) {
    copy_row(d_keys[key], to[key] + head.d, size, head.scale);
    copy_row(d_values[key], to[key] + 2 * head.d, size);
  }
}

void run(const Context& context, const op::AttentionBackward& op) {
  const auto kernel = op.read_gradient.type == DType::f32 ? attend_backward<float> : attend_backward<Half>;
  split_heads(context, op.qkv, op.heads, [&](const Head& head, int thread) HWY_ATTR {
    kernel(context, op, head, context.thread_scratch(op, thread));
  });
}

void run(const Context& context, const op::Append& op) {
  std::memcpy(context.rows<uint8_t>(op.cache)[*context.data<int32_t>(op.position) * op.rows.rows],
              context.data<uint8_t>(op.rows), op.rows.bytes());
}
