// From one tile of the softmax to the gradients of the head and of what it read.

// Some words of the vocabulary, for some tokens. A logit's gradient is its exponential times its token's factor.
struct HeadTile {
  const Context& context;
  const op::Loss& op;
  const LossTiling& tiling;
  int thread;
  int64_t first_word, words, tokens;
  const float* factors;
  Rows<float> hidden_gradient;  // +=
};

// Multiplies in floats. `gradient` arrives holding the exponentials, and is overwritten.
void add_gradients(const HeadTile& tile, Rows<float> gradient, const float* hidden) {
  const Context& context = tile.context;
  const int64_t d = tile.op.hidden.columns, width = tile.tiling.channels.size;
  for (int64_t row = 0; row < tile.words; ++row) {
    Lane sum = splat(0);
    for_lanes(tile.tokens, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
      const Lane value = load(gradient[row] + c, left) * load(tile.factors + c, left);
      sum += value;
      store(value, gradient[row] + c, left);
    });
    context.data(tile.op.bias_gradient)[tile.first_word + row] += total(sum);
  }
  for (int64_t c = 0; c < d; c += width) {
    const int64_t n = std::min(width, d - c);
    context.multiply(tile.thread, tile.tiling.weight_gradient(tile.words, tile.tokens, n), gradient.data, hidden + c,
                     context.rows(tile.op.weight_gradient)[tile.first_word] + c);
    context.multiply(tile.thread, tile.tiling.hidden_gradient(tile.words, tile.tokens, n), gradient.data,
                     context.rows(tile.op.weights)[tile.first_word] + c, tile.hidden_gradient.data + c);
  }
}

inline constexpr float kLargestShare = 255;
static_assert(kDither.size() >= kTileRows + kMostLossTokens);

// Adds to the bias's gradient, and writes the logits' gradient as bytes twice, since each product needs one scale along
// its sum: `by_word` in parts of each word's largest, and `by_token` in parts of its token's factor.
void quantize_softmax(const HeadTile& tile, Rows<Half> exponentials, const ThreadScratch<op::Loss>& own,
                      float* word_scales) {
  constexpr int64_t kTogether = 8;
  const int64_t tokens = tile.tokens, pitch = exponentials.stride;
  const float* factors = tile.factors;
  const auto weights = tile.context.rows<Half>(tile.op.weights).from(tile.first_word);
  float* bias_gradient = tile.context.data(tile.op.bias_gradient) + tile.first_word;
  for (int64_t first = 0; first < tile.words; first += kTogether) {
    const int64_t end = std::min(tile.words, first + kTogether);
    for (int64_t row = first; row < end; ++row) {
      Lane sum = splat(0), largest = splat(0);
      for_lanes(tokens, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
        const Lane value = load(exponentials[row] + c, left) * load(factors + c, left);
        sum += value;
        largest = hn::Max(largest, value);
      });
      bias_gradient[row] += total(sum);
      word_scales[row] = hn::ReduceMax(kFloats, largest) / kLargestShare + kLeastScale;
    }
    for (int64_t row = first; row < end; ++row) {
      const Lane inverse = splat(1 / word_scales[row]);
      uint8_t *by_word = own.by_word + row * pitch, *by_token = own.by_token + row * pitch;
      fetch(weights[row], kGroup * kLanes);
      for_groups(tokens, [&]<int64_t Width>(Group<Width>, int64_t c, int64_t left) SPIKEFIT_LANES {
        fetch(exponentials[row + 2 * kTogether] + c, Width * kLanes);
        Lane values[Width], offsets[Width];
        HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) {
          values[v] = load(exponentials[row] + c + v * kLanes, left);
          offsets[v] = load(kDither.data() + row + c + v * kLanes);
        }
        const auto of_word = [&](int64_t v) SPIKEFIT_LANES {
          return hn::MulAdd(values[v] * load(factors + c + v * kLanes, left), inverse, offsets[v]);
        };
        const auto of_token = [&](int64_t v)
                                  SPIKEFIT_LANES { return hn::MulAdd(values[v], splat(kLargestShare), offsets[v]); };
        store_bytes<Width>(of_word, by_word + c, left);
        store_bytes<Width>(of_token, by_token + c, left);
      });
    }
  }
}

// Multiplies in bytes, which is twice as fast as bf16. LossChunk has already quantized `hidden`.
void add_gradients(const HeadTile& tile, Rows<Half> exponentials, const Half* /*hidden*/) {
  const Context& context = tile.context;
  const auto shared = context.shared_scratch(tile.op);
  const auto own = context.thread_scratch(tile.op, tile.thread);
  const int64_t d = tile.op.hidden.columns, width = tile.tiling.channels.size;
  const Rows<float> product{own.logits, width};
  float word_scales[kTileRows], token_scales[kMostLossTokens], weight_scales[kTileColumns];
  quantize_softmax(tile, exponentials, own, word_scales);
  copy_row(tile.factors, token_scales, tile.tokens, 1 / kLargestShare);
  for (int64_t c = 0; c < d; c += width) {
    const int64_t n = std::min(width, d - c);
    quantize_columns(context.rows<const Half>(tile.op.weights).from(tile.first_word, c), tile.words, n,
                     {own.weight_bytes, width}, weight_scales);
    context.multiply(tile.thread, tile.tiling.hidden_gradient(tile.words, tile.tokens, n), own.by_token,
                     own.weight_bytes, product.data);
    add_scaled(product, tile.tokens, n, token_scales, weight_scales, tile.hidden_gradient.from(0, c));
    context.multiply(tile.thread, tile.tiling.weight_gradient(tile.words, tile.tokens, n), own.by_word,
                     shared.hidden.values + c, product.data);
    add_scaled(product, tile.words, n, word_scales, shared.hidden.scales + c,
               context.rows(tile.op.weight_gradient).from(tile.first_word, c));
  }
}
