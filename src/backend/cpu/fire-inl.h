// Layers of neurons, forward and backward, over all time steps at once.

// A rectangle of a layer. Its rows are whole tokens, and its first column is a multiple of 64.
struct Patch {
  int64_t first_row, rows, first_column, columns;
};

// A patch's rows are too far apart for the processor's own prefetcher, so kernels prefetch this many rows ahead.
inline constexpr int64_t kRowsAhead = 16;

// Narrows margin(0) to margin(3) together, and takes the spikes from their signs. AVX2 is slow to do so one at a time.
template <typename Margin>
HWY_INLINE void store_margins(const Margin& margin, int8_t* to, uint8_t* spikes) {
  const hn::Repartition<int8_t, decltype(kFloats)> bytes;
  const auto whole = [&](int64_t v) SPIKEFIT_LANES { return hn::ConvertInRangeTo(kInts, narrow_margin(margin(v))); };
  const auto narrow = four_as_bytes<int8_t>(whole);
  hn::StoreU(narrow, bytes, to);
  const uint64_t fired = ~hn::BitsFromMask(bytes, hn::IsNegative(narrow));
  std::memcpy(spikes, &fired, kGroup * kLanes / 8);
}

template <typename Neuron, typename Margin>
void fire_in_time(Rows<float> current, float gain, NeuronSettings settings, int64_t time_steps, int64_t rows,
                  int64_t columns, Rows<uint8_t> spikes, Rows<Margin> margins) {
  const int64_t ahead = std::max(time_steps, kRowsAhead) * margins.stride;
  for (int64_t first = 0; first < rows; first += time_steps) {
    for_groups(columns, [&]<int64_t Width>(Group<Width>, int64_t c, int64_t left) SPIKEFIT_LANES {
      Neuron neurons[Width];
      const float* from = current[first] + c;
      uint8_t* bits = spikes[first];
      int64_t saved = first * margins.stride + c;
      for (int64_t t = 0; t < time_steps; ++t, from += current.stride, bits += spikes.stride, saved += margins.stride) {
        if (margins.data != nullptr) fetch(margins.data + saved + ahead, Width * kLanes);
        const auto step = [&](int64_t v) SPIKEFIT_LANES {
          return neurons[v].step(splat(gain) * load(from + v * kLanes, left), settings);
        };
        if constexpr (HWY_TARGET == HWY_AVX2 && Width == kGroup && std::is_same_v<Margin, int8_t>) {
          if (margins.data != nullptr) {
            store_margins(step, margins.data + saved, bits + c / 8);
            continue;
          }
        }
        HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) {
          const Lane margin = step(v);
          store_bits(margin >= splat(0), bits, c + v * kLanes, left);
          if (margins.data == nullptr) continue;
          store(std::is_same_v<Margin, float> ? margin : narrow_margin(margin), margins.data + saved + v * kLanes,
                left);
        }
      }
    });
  }
}

// For neurons that have one row for each token.
template <typename Neuron, typename Output>
void fire_at_once(Rows<float> current, float gain, NeuronSettings settings, int64_t rows, int64_t columns,
                  Rows<Output> outputs, Rows<uint8_t> passes) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = current[row];
    Output* to = outputs[row];
    uint8_t* bits = passes.from(row).data;
    fetch(outputs[row + kRowsAhead], columns);
    for_lanes(columns, [=](int64_t c, int64_t left) SPIKEFIT_LANES {
      const Response response = Neuron::respond(splat(gain) * load(from + c, left), settings);
      store(response.output, to + c, left);
      if (bits != nullptr) store_bits(response.margin > splat(0), bits, c, left);
    });
  }
}

// The bytes of a layer's rows, from a patch's corner on.
Rows<uint8_t> bytes_of(const Context& context, const Tensor& layer, const Patch& patch) {
  const int64_t column = layer.type == DType::bit ? patch.first_column / 8 : patch.first_column * size_of(layer.type);
  return context.rows<uint8_t>(layer).from(patch.first_row, column);
}

// Where the patch reaches the end of a layer of bits, clears the padding of its rows.
void clear_padding(const Tensor& layer, const Patch& patch, Rows<uint8_t> bits) {
  if (!layer || layer.type != DType::bit || patch.first_column + patch.columns < layer.columns) return;
  const int64_t written = divide_up(patch.columns, 8), padding = bits.stride - patch.first_column / 8 - written;
  for (int64_t row = 0; padding > 0 && row < patch.rows; ++row) std::memset(bits[row] + written, 0, padding);
}

// Fires a patch on `current` into `spikes`; both start at the patch's corner.
void fire(const Context& context, const op::Neurons& neurons, const Patch& patch, Rows<float> current,
          Rows<uint8_t> spikes) {
  with_neuron(neurons.type, [&]<typename Neuron>(Neuron) HWY_ATTR {
    if constexpr (Neuron::kCoding == Coding::spikes) {
      with_type<int8_t>(neurons.margins, [&]<typename Margin>(Margin) HWY_ATTR {
        fire_in_time<Neuron>(current, neurons.gain, neurons.settings, neurons.time_steps, patch.rows, patch.columns,
                             spikes, context.rows<Margin>(neurons.margins).from(patch.first_row, patch.first_column));
      });
    } else {
      const Rows<uint8_t> passes = bytes_of(context, neurons.margins, patch);
      using Narrow = std::conditional_t<Neuron::kCoding == Coding::counts, int8_t, Half>;
      with_type<Narrow>(neurons.spikes, [&]<typename Output>(Output) HWY_ATTR {
        const Rows<Output> outputs{reinterpret_cast<Output*>(spikes.data), neurons.spikes.columns};
        fire_at_once<Neuron>(current, neurons.gain, neurons.settings, patch.rows, patch.columns, outputs, passes);
      });
      clear_padding(neurons.margins, patch, passes);
    }
  });
  clear_padding(neurons.spikes, patch, spikes);
}

void fire(const Context& context, const op::Neurons& neurons, const Patch& patch, Rows<float> current) {
  fire(context, neurons, patch, current, bytes_of(context, neurons.spikes, patch));
}

// Makes the `read` argument of fire_backward() for a gradient that lies in these rows.
template <typename T>
auto reader(Rows<T> rows) {
  return [=](int64_t row, int64_t c, int64_t left) SPIKEFIT_LANES { return load(rows[row] + c, left); };
}

// What dropout and the firing penalty do to the gradient of one token's spikes.
struct Regularizer {
  Regularizer(const Context& context, const op::Neurons& neurons, const Patch& patch)
      : kept(context.rows<uint8_t>(neurons.kept).from(patch.first_row / neurons.time_steps, patch.first_column / 8)),
        kept_gain(neurons.kept_gain),
        penalty(neurons.penalty),
        applies(kept.data != nullptr || penalty != 0) {}

  HWY_INLINE Lane operator()(Lane gradient, int64_t token, int64_t column) const {
    if (HWY_LIKELY(!applies)) return gradient;
    if (kept.data != nullptr)
      gradient = hn::IfThenElseZero(load_bits(kept[token], column), gradient * splat(kept_gain));
    return gradient + splat(penalty);
  }

  Rows<uint8_t> kept;
  float kept_gain, penalty;
  bool applies;
};

template <typename Margin, typename Read, typename To>
void backward_in_time(const Context& context, const op::Neurons& neurons, float gradient_leak, const Patch patch,
                      const Read read, const Rows<To> to) {
  const auto margins = context.rows<Margin>(neurons.margins).from(patch.first_row, patch.first_column);
  const Regularizer regularize(context, neurons, patch);
  const Lane leak = splat(gradient_leak), gain = splat(neurons.gain);
  const int64_t time_steps = neurons.time_steps, ahead = std::max(time_steps, kRowsAhead);
  for (int64_t first = 0, token = 0; first < patch.rows; first += time_steps, ++token) {
    for_groups(patch.columns, [&]<int64_t Width>(Group<Width>, int64_t c, int64_t left) SPIKEFIT_LANES {
      Lane later[Width];
      HWY_UNROLL(4) for (Lane& each : later) each = splat(0);
      for (int64_t row = first + time_steps - 1; row >= first; --row) {
        fetch(margins[row + ahead] + c, Width * kLanes);
        fetch(to[row + ahead] + c, Width * kLanes);
        HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) {
          const int64_t column = c + v * kLanes;
          const Lane stored = load(margins[row] + column, left);
          const Lane margin = std::is_same_v<Margin, float> ? stored : widen_margin(stored);
          later[v] = current_gradient(regularize(read(row, column, left), token, column), margin, later[v], leak);
          store(later[v] * gain, to[row] + column, left);
        }
      }
    });
  }
}

template <typename Read, typename To>
void backward_at_once(const Context& context, const op::Neurons& neurons, float slope, const Patch patch,
                      const Read read, const Rows<To> to) {
  const Rows<uint8_t> passes = bytes_of(context, neurons.margins, patch);
  const Regularizer regularize(context, neurons, patch);
  const Lane gain = splat(slope * neurons.gain);
  for (int64_t row = 0; row < patch.rows; ++row) {
    fetch(passes[row + kRowsAhead], 1);
    for_lanes(patch.columns, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
      const Lane gradient = regularize(read(row, c, left), row, c) * gain;
      store(hn::IfThenElseZero(load_bits(passes[row], c), gradient), to[row] + c, left);
    });
  }
}

// From a patch's spike gradient, which is read(row, column, left), to its current's. Both start at the patch's corner,
// and may be the same.
template <typename Read, typename To>
void fire_backward(const Context& context, const op::Neurons& neurons, Patch patch, const Read& read, Rows<To> to) {
  with_neuron(neurons.type, [&]<typename Neuron>(Neuron) HWY_ATTR {
    if constexpr (Neuron::kCoding == Coding::spikes) {
      const auto kernel =
          neurons.margins.type == DType::f32 ? backward_in_time<float, Read, To> : backward_in_time<int8_t, Read, To>;
      kernel(context, neurons, Neuron::gradient_leak(neurons.settings), patch, read, to);
    } else {
      backward_at_once(context, neurons, Neuron::kSlope, patch, read, to);
    }
  });
}

// Calls body(Patch) with each thread's tokens of a layer.
template <typename Body>
void split_tokens(const Context& context, const Tensor& layer, int64_t time_steps, const Body& body) {
  context.split(layer.rows / time_steps, layer.size(), [&](const Share& share) HWY_ATTR {
    body(Patch{share.first * time_steps, (share.end - share.first) * time_steps, 0, layer.columns});
  });
}

void run(const Context& context, const op::Fire& op) {
  split_tokens(context, op.current, op.neurons.time_steps, [&](const Patch& patch) HWY_ATTR {
    fire(context, op.neurons, patch, context.rows(op.current).from(patch.first_row));
  });
}

void run(const Context& context, const op::FireBackward& op) {
  split_tokens(context, op.gradient, op.neurons.time_steps, [&](const Patch& patch) HWY_ATTR {
    with_type(op.gradient, [&]<typename Operand>(Operand) HWY_ATTR {
      const auto gradient = context.rows<Operand>(op.gradient).from(patch.first_row);
      fire_backward(context, op.neurons, patch, reader(gradient), gradient);
    });
  });
}

int64_t sum_of(const uint64_t* bits, int64_t words) {
  int64_t sum = 0;
  for (int64_t word = 0; word < words; ++word) sum += static_cast<int64_t>(hwy::PopCount(bits[word]));
  return sum;
}

int64_t sum_of(const uint8_t* counts, int64_t size) {
  const hn::Repartition<uint8_t, decltype(kFloats)> bytes;
  const hn::Repartition<uint64_t, decltype(kFloats)> longs;
  auto sums = hn::Zero(longs);
  for (int64_t at = 0; at < size; at += 4 * kLanes) sums += hn::SumsOf8(hn::LoadN(bytes, counts + at, size - at));
  return static_cast<int64_t>(hn::ReduceSum(longs, sums));
}

int64_t sum_of(const float* counts, int64_t size) {
  return std::accumulate(counts, counts + size, int64_t{0},
                         [](int64_t sum, float count) HWY_ATTR { return sum + static_cast<int64_t>(count); });
}

void run(const Context& context, const op::CountSpikes& op) {
  const auto count = [&]<typename T>(T) HWY_ATTR {
    const int64_t size = op.spikes.bytes() / static_cast<int64_t>(sizeof(T));
    context.split(size, op.spikes.bytes(), [&](const Share& share) HWY_ATTR {
      std::atomic_ref(*context.data<int64_t>(op.count)) +=
          sum_of(context.data<T>(op.spikes) + share.first, share.end - share.first);
    });
  };
  op.spikes.type == DType::bit ? count(uint64_t{}) : op.spikes.type == DType::i8 ? count(uint8_t{}) : count(float{});
}
