// Causal attention on spikes. The score of bits is a popcount, keys too far back to matter are skipped, and the
// backward pass makes the weights again.

// Puts the queries where scores are taken from, and returns the largest sum of any query's channels.
float gather_queries(const Head& head, Span queries, const HeadScratch& scratch) {
  float most = 0;
  if (head.type != DType::bit) {
    const Rows<float> numbers{scratch.query_numbers, scratch.channels};
    expand_spikes(head, Part::query, queries, numbers);
    for (int64_t row = 0; row < queries.size(); ++row) {
      Lane sum = splat(0);
      for (int64_t c = 0; c < scratch.channels; c += kLanes) sum += load(numbers[row] + c);
      most = std::max(most, total(sum));
    }
    return most;
  }
  uint32_t* to = scratch.query_words;
  for (int64_t query = queries.first; query < queries.end; ++query) {
    size_t spikes = 0;
    for (int64_t word = 0; word < scratch.words; ++word) {
      *to = head.word(Part::query, query, word);
      spikes += hwy::PopCount(*to++);
    }
    most = std::max(most, static_cast<float>(spikes));
  }
  return most;
}

// Fills `weights` with the softmax's numerators, and `inverses` with 1 / their sums. A negligible key's is exactly 0,
// so that a query's result does not depend on the others that it is taken with.
template <bool Bits>
void weigh_keys(const Head& head, Span queries, Span keys, const HeadScratch& scratch, float* inverses) {
  constexpr float kLog2e = std::numbers::log2e_v<float>;
  const int64_t end = round_up(keys.end, kMaxLanes), words = scratch.words, pitch = scratch.keys;
  const Lane scale = splat(head.scale * kLog2e), slope = splat(head.slope * kLog2e);
  if constexpr (!Bits) {
    multiply({queries.size(),
              end - keys.first,
              head.size,
              scratch.query_numbers,
              {scratch.channels, 1},
              {scratch.keys_by_channel + keys.first, pitch},
              {scratch.weights + keys.first, pitch},
              false});
  }
  float best[HeadScratch::kQueries];
  for (int64_t row = 0; row < queries.size(); ++row) {
    const uint32_t* query = scratch.query_words + row * words;
    const uint32_t* key_words = scratch.key_words;
    float* scores = scratch.weights + row * pitch;
    Lane lag = splat(static_cast<float>(queries.first + row - keys.first)) - hn::Iota(kFloats, 0);
    Lane highest = splat(0);
    for (int64_t key = keys.first; key < end; key += kLanes, lag -= splat(kLanes)) {
      auto shared = hn::Zero(kWords);
      for (int64_t word = 0; Bits && word < words; ++word) {
        shared += hn::PopulationCount(hn::Set(kWords, query[word]) & hn::Load(kWords, key_words + word * pitch + key));
      }
      const Lane product = Bits ? hn::ConvertTo(kFloats, hn::BitCast(kInts, shared)) : load(scores + key);
      const Lane score = hn::NegMulAdd(slope, lag, scale * product);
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
      const Lane weight = softmax_weight(load(weights + key) - splat(best[row]));
      sum += weight;
      store(weight, weights + key);
    }
    inverses[row] = 1 / total(sum);
  }
}

void weigh_keys(const Head& head, Span queries, Span keys, const HeadScratch& scratch, float* inverses) {
  (head.type == DType::bit ? weigh_keys<true> : weigh_keys<false>)(head, queries, keys, scratch, inverses);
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
    const auto scratch = context.thread_scratch(op, thread);
#if HWY_TARGET == HWY_AVX2
    if (head.type == DType::bit && !op.position) return attend_by_events(context, op, head, scratch.events);
#endif
    const Rows<float> values{scratch.values, scratch.channels}, result{scratch.result, scratch.channels};
    const Rows<float> read = head.along(context.rows(op.read), head.column);
    const float key_bound = largest_key(head, wanted.end);
    for (int64_t first = wanted.first; first < wanted.end; first += HeadScratch::kQueries) {
      const Span queries{first, std::min(first + HeadScratch::kQueries, wanted.end)};
      const Span keys = keys_that_matter(head, queries, key_bound * gather_queries(head, queries, scratch));
      if (first == wanted.first) {
        gather_keys(head, {keys.first, wanted.end}, scratch);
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
        copy_row(result[row], read[first - wanted.first + row], head.size, inverses[row] * head.unit);
      }
    }
  });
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
  const Rows<float> key_floats{scratch.key_floats, channels},
      query_floats{head.type == DType::bit ? scratch.query_floats : scratch.query_numbers, channels};
  const Rows<float> d_keys{scratch.key_gradient, channels}, d_values{scratch.value_gradient, channels};
  const Rows<float> d_read{scratch.read_gradient, channels}, d_queries{scratch.result, channels};
  const auto from = head.along(context.rows<Operand>(op.read_gradient), head.column);
  const auto to = head.along(context.rows<Operand>(op.qkv_gradient), head.column);

  const float key_bound = largest_key(head, seq_len);
  gather_keys(head, {0, seq_len}, scratch);
  expand_spikes(head, Part::key, {0, seq_len}, key_floats);
  transpose_values(head, seq_len, scratch);
  std::fill_n(d_keys.data, seq_len * channels, 0);
  std::fill_n(d_values.data, seq_len * channels, 0);
  std::fill_n(d_read.data, HeadScratch::kQueries * channels, 0);

  for (int64_t first = 0; first < seq_len; first += HeadScratch::kQueries) {
    const Span queries{first, std::min(first + HeadScratch::kQueries, seq_len)};
    const Span keys = keys_that_matter(head, queries, key_bound * gather_queries(head, queries, scratch));
    const int64_t count = queries.size(), padded = round_up(keys.size(), kMaxLanes);
    const Rows<float> weights{scratch.weights + keys.first, pitch}, d_scores{scratch.score_gradient, pitch};
    float inverses[HeadScratch::kQueries];
    weigh_keys(head, queries, keys, scratch, inverses);
    if (head.type == DType::bit) expand_spikes(head, Part::query, queries, query_floats);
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
    const auto scratch = context.thread_scratch(op, thread);
#if HWY_TARGET == HWY_AVX2
    if (head.type == DType::bit && op.read_gradient.type == DType::f32) {
      return attend_backward_by_events(context, op, head, scratch.events);
    }
#endif
    kernel(context, op, head, scratch);
  });
}

void run(const Context& context, const op::Append& op) {
  std::memcpy(context.rows<uint8_t>(op.cache)[*context.data<int32_t>(op.position) * op.rows.rows],
              context.data<uint8_t>(op.rows), op.rows.bytes());
}
