// From the residual stream to spikes, half of them a token late.

// Fires one token into the thread's own `spikes`.
void encode_token(const Context& context, const op::Encode& op, int64_t token, const ThreadScratch<op::Encode>& own) {
  const int64_t time_steps = op.neurons.time_steps, d = op.x.columns;
  const Rows<float> current{own.current, d};
  const Rows<float> x = context.rows(op.x).from(token * time_steps);
  float inverses[kTileRows];  // All are found first, so that no row waits for its own.
  for (int64_t t = 0; t < time_steps; ++t) inverses[t] = inverse_rms(x[t], d);
  for (int64_t t = 0; t < time_steps; ++t) {
    const int64_t row = token * time_steps + t;
    fetch(x[t + kRowsAhead], d);
    copy_row(x[t], current[t], d, inverses[t]);
    if (!op.norm.values) continue;
    context.data(op.norm.inverse_rms)[row] = inverses[t];
    with_type(op.norm.values,
              [&]<typename T>(T) HWY_ATTR { copy_row(current[t], context.rows<T>(op.norm.values)[row], d); });
  }
  fire(context, op.neurons, {token * time_steps, time_steps, 0, d}, current,
       {own.spikes, op.neurons.spikes.row_bytes()});
}

// Writes one token's rows of `layer`: the first half of the channels from `previous`, and the rest from `fired`.
void join_halves(const Tensor& layer, int64_t time_steps, const uint8_t* previous, const uint8_t* fired, uint8_t* to) {
  const int64_t late = layer.columns / 2, row_bytes = layer.row_bytes();
  if (layer.type != DType::bit) {
    const int64_t late_bytes = late * size_of(layer.type);
    std::memcpy(to, previous, late_bytes);
    std::memcpy(to + late_bytes, fired + late_bytes, row_bytes - late_bytes);
    return;
  }
  const auto *before = reinterpret_cast<const uint64_t*>(previous), *now = reinterpret_cast<const uint64_t*>(fired);
  const int64_t words = row_bytes / 8;
  for (int64_t word = 0; word < words; ++word) {
    const int64_t late_bits = std::max<int64_t>(late - 64 * word, 0);
    const uint64_t own_bits = late_bits >= 64 ? 0 : ~uint64_t{0} << late_bits;
    for (int64_t at = word; at < time_steps * words; at += words) {
      reinterpret_cast<uint64_t*>(to)[at] = (before[at] & ~own_bits) | (now[at] & own_bits);
    }
  }
}

void run(const Context& context, const op::Encode& op) {
  const int64_t time_steps = op.neurons.time_steps, token_bytes = time_steps * op.neurons.spikes.row_bytes();
  context.split(op.x.rows / time_steps, op.x.size(), [&](const Share& share) HWY_ATTR {
    auto own = context.thread_scratch(op, share.thread);
    if (op.carry) {
      std::memcpy(own.spikes, context.data<uint8_t>(op.carry), token_bytes);
    } else if (share.first % op.seq_len != 0) {
      op::Encode unsaved = op;  // The token before is another thread's to save.
      unsaved.norm = {};
      unsaved.neurons.margins = {};
      encode_token(context, unsaved, share.first - 1, own);
    }
    for (int64_t token = share.first; token < share.end; ++token) {
      std::swap(own.spikes, own.previous);
      if (!op.carry && token % op.seq_len == 0) std::memset(own.previous, 0, token_bytes);
      encode_token(context, op, token, own);
      join_halves(op.neurons.spikes, time_steps, own.previous, own.spikes,
                  context.rows<uint8_t>(op.neurons.spikes)[token * time_steps]);
    }
    if (op.carry) std::memcpy(context.data<uint8_t>(op.carry), own.spikes, token_bytes);
  });
}

template <typename Operand, typename Normalized>
void encode_backward(const Context& context, const op::EncodeBackward& op, const Share& share) {
  const int64_t time_steps = op.neurons.time_steps, d = op.spike_gradient.columns, late = d / 2;
  const Rows<float> gradient{context.thread_scratch(op, share.thread).gradient, d},
      stream = context.rows(op.stream.gradient);
  const auto from = context.rows<Operand>(op.spike_gradient), operand = context.rows<Operand>(op.stream.operand);
  const auto values = context.rows<Normalized>(op.norm.values);
  const float* inverses = context.data(op.norm.inverse_rms);
  for (int64_t token = share.first; token < share.end; ++token) {
    const int64_t first = token * time_steps;
    const Rows<Operand> own = from.from(first), next = from.from(first + time_steps);
    const bool last = (token + 1) % op.seq_len == 0;
    const auto shifted = [=](int64_t t, int64_t c, int64_t left) SPIKEFIT_LANES {
      if (c >= late) return load(own[t] + c, left);
      const Lane early = last ? splat(0) : load(next[t] + c, left);
      return c + kLanes <= late ? early : select(hn::FirstN(kFloats, late - c), early, load(own[t] + c, left));
    };
    fire_backward(context, op.neurons, {first, time_steps, 0, d}, shifted, gradient);
    float along[kTileRows];
    for (int64_t t = 0; t < time_steps; ++t) {
      fetch(next[t + std::max(time_steps, kRowsAhead)], d);
      fetch(values[first + t + kRowsAhead], d);
      along[t] = dot(gradient[t], values[first + t], d) / static_cast<float>(d);
    }
    for (int64_t row = first; row < first + time_steps; ++row) {
      const Lane mean = splat(along[row - first]), inverse = splat(inverses[row]);
      fetch(stream[row + kRowsAhead], d);
      for_lanes(d, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
        const Lane across =
            norm_backward(load(gradient[row - first] + c, left), load(values[row] + c, left), mean, inverse);
        const Lane sum = load(stream[row] + c, left) + across;
        store(sum, stream[row] + c, left);
        if constexpr (!std::is_same_v<Operand, float>) store(sum, operand[row] + c, left);
      });
    }
  }
}

void run(const Context& context, const op::EncodeBackward& op) {
  const auto kernel = op.spike_gradient.type == DType::half ? encode_backward<Half, Half>
                      : op.norm.values.type == DType::half  ? encode_backward<float, Half>
                                                            : encode_backward<float, float>;
  context.split(op.spike_gradient.rows / op.neurons.time_steps, op.spike_gradient.size(),
                [&](const Share& share) HWY_ATTR { kernel(context, op, share); });
}
