// The head and its cross-entropy. Logits are made in tiles of (vocabulary, tokens), so that a lane is a token.

void run(const Context& context, const op::Logits& op) {
  context.split(op.weights.rows, op.weights.size() / 4, [&](const Share& share) HWY_ATTR {
    with_type(op.weights, [&]<typename Operand>(Operand) HWY_ATTR {
      const Operand* hidden = context.data<Operand>(op.hidden);
      const auto weights = context.rows<Operand>(op.weights);
      const float* bias = context.data(op.bias);
      float* logits = context.data(op.logits);
      for (int64_t id = share.first; id < share.end; ++id)
        logits[id] = dot(weights[id], hidden, weights.stride) + bias[id];
    });
  });
}

// logits (words, tokens) = weights · hiddenᵀ, without oneDNN. Its rows are written up to a whole kMaxLanes.
void multiply_logits(Rows<const float> weights, int64_t words, Rows<const float> hidden, int64_t tokens,
                     Rows<float> logits) {
  constexpr int64_t kDepth = 256;
  const int64_t d = hidden.stride;
  alignas(64) float strip[kDepth][kMaxLanes];
  for (int64_t first = 0; first < d; first += kDepth) {
    const int64_t depth = std::min(kDepth, d - first);
    for (int64_t token = 0; token < tokens; token += kMaxLanes) {
      for (int64_t lane = 0; lane < kMaxLanes; lane += kLanes) {
        transpose_rows(hidden.from(token + lane, first), tokens - token - lane, depth, {strip[0] + lane, kMaxLanes});
      }
      multiply({words,
                kMaxLanes,
                depth,
                weights.data + first,
                {d, 1},
                {strip[0], kMaxLanes},
                logits.from(0, token),
                first > 0});
    }
  }
}

// One chunk of tokens.
template <typename Operand>
class LossChunk {
 public:
  LossChunk(const Context& context, const op::Loss& op, const LossTiling& tiling, int64_t first_token, int64_t tokens)
      : context_(context),
        op_(op),
        tiling_(tiling),
        shared_(context.shared_scratch(op)),
        first_token_(first_token),
        tokens_(tokens),
        d_(op.hidden.columns),
        height_(tiling.words.size),
        tiles_(tiling.words.count),
        work_(op.weights.rows * tokens),
        hidden_(context.rows<Operand>(op.hidden)[first_token]),
        exponentials_{op.hidden_gradient ? reinterpret_cast<Operand*>(shared_.exponentials) : nullptr, shared_.pitch} {}

  // Returns the summed loss.
  double forward() const {
    for (int64_t token = 0; token < tokens_; ++token) {
      shared_.targets[token] = static_cast<int32_t>(context_.token(op_.windows, first_token_ + token, 1));
    }
    context_.split(tiles_, work_, [&](const Share& share) HWY_ATTR {
      float* logits = context_.thread_scratch(op_, share.thread).logits;
      for (int64_t tile = share.first; tile < share.end; ++tile) {
        if (tiling_.own_logits) {
          if constexpr (std::is_same_v<Operand, float>)
            multiply_logits({weights(tile), d_}, rows(tile), {hidden_, d_}, tokens_, {logits, shared_.pitch});
        } else {
          context_.multiply(share.thread, tiling_.logits(rows(tile), tokens_), weights(tile), hidden_, logits,
                            {Side::b, tile > share.first});
        }
        exponentiate(tile, {logits, shared_.pitch});
      }
    });
    return combine_tiles();
  }

  void backward() const {
    if constexpr (std::is_same_v<Operand, Half>) {
      quantize_matrix(context_, Rows<const Half>{hidden_, d_}, tokens_, d_, shared_.hidden);
    }
    context_.split(tiles_, work_, [&](const Share& share) HWY_ATTR {
      const Rows<float> hidden_gradient{context_.thread_scratch(op_, share.thread).hidden_gradient, d_};
      std::fill_n(hidden_gradient.data, tokens_ * d_, 0);
      for (int64_t tile = share.first; tile < share.end; ++tile) {
        float* factors = shared_.sums + tile * shared_.pitch;
        find_factors(tile, factors);
        const HeadTile head{context_,   op_,     tiling_, share.thread,   tile * height_,
                            rows(tile), tokens_, factors, hidden_gradient};
        add_gradients(head, exponentials_.from(tile * height_), hidden_);
        add_targets(tile, hidden_gradient);
      }
    });
    context_.split(tokens_, tokens_ * d_, [&](const Share& share) HWY_ATTR {
      float* to = context_.rows(op_.hidden_gradient)[first_token_ + share.first];
      const int64_t count = (share.end - share.first) * d_;
      for (int part = 0; part < context_.parts(tiles_, work_); ++part) {
        const float* from = context_.thread_scratch(op_, part).hidden_gradient + share.first * d_;
        part == 0 ? copy_row(from, to, count) : add_row(from, to, count);
      }
    });
  }

 private:
  int64_t rows(int64_t tile) const { return tiling_.words.length(tile); }
  const Operand* weights(int64_t tile) const { return context_.rows<Operand>(op_.weights)[tile * height_]; }
  bool holds_target(int64_t tile, int64_t token) const {
    return static_cast<uint64_t>(shared_.targets[token] - tile * height_) < static_cast<uint64_t>(height_);
  }

  void exponentiate(int64_t tile, Rows<float> logits) const {
    const int64_t count = rows(tile), tokens = tokens_;
    const float* bias = context_.data(op_.bias) + tile * height_;
    const Operand* next_weights = weights(tile + 1);
    const auto exponentials = exponentials_.from(tile * height_);
    float* maxima = shared_.maxima + tile * shared_.pitch;
    float* sums = shared_.sums + tile * shared_.pitch;
    // Each token's target is left out of the tile. If a target that the model is sure of were the tile's maximum, the
    // other words' probabilities would all round to zero as bytes.
    for (int64_t token = 0; token < tokens; ++token) {
      if (!holds_target(tile, token)) continue;
      const int64_t row = shared_.targets[token] - tile * height_;
      shared_.target_logits[token] = std::exchange(logits[row][token], -1e30F) + bias[row];
    }
    std::fill_n(maxima, shared_.pitch, std::numeric_limits<float>::lowest());
    std::fill_n(sums, shared_.pitch, 0);
    for (int64_t row = 0; row < count; ++row) {
      const Lane offset = splat(bias[row]);
      for (int64_t c = 0; c < tokens; c += kLanes) {
        store(hn::Max(load(maxima + c), load(logits[row] + c) + offset), maxima + c);
      }
    }
    for (int64_t row = 0; row < count; ++row) {
      const Lane offset = splat(bias[row]);
      fetch(next_weights + row * d_, d_);
      if (exponentials.data != nullptr) fetch(exponentials[row + 4], tokens);
      for (int64_t c = 0; c < tokens; c += kLanes) {
        const Lane exponential = exp_below(load(logits[row] + c) + offset - load(maxima + c));
        store(load(sums + c) + exponential, sums + c);
        if (exponentials.data != nullptr) store(exponential, exponentials[row] + c);
      }
    }
  }

  double combine_tiles() const {
    const Rows<float> maxima{shared_.maxima, shared_.pitch}, sums{shared_.sums, shared_.pitch};
    double loss = 0;
    for (int64_t c = 0; c < tokens_; c += kLanes) {
      const Lane target = load(shared_.target_logits + c, tokens_ - c);
      Lane highest = target;
      for (int64_t tile = 0; tile < tiles_; ++tile) highest = hn::Max(highest, load(maxima[tile] + c));
      Lane sum = exp_below(target - highest);
      for (int64_t tile = 0; tile < tiles_; ++tile) {
        sum = hn::MulAdd(load(sums[tile] + c), exp_below(load(maxima[tile] + c) - highest), sum);
      }
      store(highest, shared_.log_sums + c);
      store(sum, sums[0] + c);
    }
    float* token_losses = context_.data(op_.token_losses);
    for (int64_t token = 0; token < tokens_; ++token) {
      shared_.log_sums[token] += std::log(sums[0][token]);
      const float own = shared_.log_sums[token] - shared_.target_logits[token];
      if (token_losses != nullptr) token_losses[first_token_ + token] = own;
      loss += own;
    }
    return loss;
  }

  // For each token, what turns a tile's exponentials into the gradient of its logits.
  void find_factors(int64_t tile, float* factors) const {
    for (int64_t c = 0; c < tokens_; c += kLanes) {
      const Lane below = load(shared_.maxima + tile * shared_.pitch + c) - load(shared_.log_sums + c);
      store(exp_below(below) * splat(op_.scale), factors + c);
    }
  }

  // A target's gradient is the large one, so it is added apart, from its unrounded logit.
  void add_targets(int64_t tile, Rows<float> hidden_gradient) const {
    for (int64_t token = 0; token < tokens_; ++token) {
      if (!holds_target(tile, token)) continue;
      const int64_t id = shared_.targets[token];
      const float value = std::expm1(shared_.target_logits[token] - shared_.log_sums[token]) * op_.scale;
      context_.data(op_.bias_gradient)[id] += value;
      add_row(hidden_ + token * d_, context_.rows(op_.weight_gradient)[id], d_, value);
      add_row(context_.rows<Operand>(op_.weights)[id], hidden_gradient[token], d_, value);
    }
  }

  const Context& context_;
  const op::Loss& op_;
  const LossTiling& tiling_;
  SharedScratch<op::Loss> shared_;
  int64_t first_token_, tokens_, d_, height_, tiles_, work_;
  const Operand* hidden_;
  Rows<Operand> exponentials_;
};

void run(const Context& context, const op::Loss& op) {
  with_type(op.hidden, [&]<typename Operand>(Operand) HWY_ATTR {
    const LossTiling tiling(op, context.threads());
    double loss = 0;
    for (int64_t number = 0; number < tiling.chunks.count; ++number) {
      const LossChunk<Operand> chunk(context, op, tiling, tiling.chunks.first(number), tiling.chunks.length(number));
      loss += chunk.forward();
      if (op.hidden_gradient) chunk.backward();
    }
    *context.data(op.loss) += static_cast<float>(loss * op.scale);
  });
}
