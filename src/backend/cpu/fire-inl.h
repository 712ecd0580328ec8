// Layers of neurons, forward and backward, over all time steps at once.

// A rectangle of a layer. Its rows are whole tokens, and its first column is a multiple of 64.
struct Patch {
  int64_t first_row, rows, first_column, columns;
};

// A patch's rows are too far apart for the processor's own prefetcher, so kernels prefetch this many rows ahead.
inline constexpr int64_t kRowsAhead = 16;

HWY_INLINE void store_spikes(hn::Mask<decltype(kFloats)> fired, uint8_t* row, int64_t column, int64_t left) {
  uint64_t bits = hn::BitsFromMask(kFloats, fired);
  if (HWY_UNLIKELY(left < kLanes)) bits &= (uint64_t{1} << left) - 1;
  uint8_t* to = row + (column >> 3);
  if constexpr (kLanes < 8) {
    *to = static_cast<uint8_t>((column & 7) == 0 ? bits : *to | bits << (column & 7));
  } else {
    std::memcpy(to, &bits, kLanes / 8);
  }
}

template <typename Neuron, typename Margin>
void fire_as(Rows<float> current, float gain, NeuronSettings settings, int64_t time_steps, int64_t rows,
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
        HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) {
          const Lane margin = neurons[v].step(splat(gain) * load(from + v * kLanes, left), settings);
          store_spikes(margin >= splat(0), bits, c + v * kLanes, left);
          if (margins.data == nullptr) continue;
          store(std::is_same_v<Margin, float> ? margin : narrow_margin(margin), margins.data + saved + v * kLanes,
                left);
        }
      }
    });
  }
}

// Fires a patch on `current` into `spikes`; both start at the patch's corner.
void fire(const Context& context, const op::Neurons& neurons, const Patch& patch, Rows<float> current,
          Rows<uint8_t> spikes) {
  with_type<int8_t>(neurons.margins, [&]<typename Margin>(Margin) HWY_ATTR {
    with_neuron(neurons.type, [&]<typename Neuron>(Neuron) HWY_ATTR {
      fire_as<Neuron>(current, neurons.gain, neurons.settings, neurons.time_steps, patch.rows, patch.columns, spikes,
                      context.rows<Margin>(neurons.margins).from(patch.first_row, patch.first_column));
    });
  });
  if (patch.first_column + patch.columns < neurons.spikes.columns) return;
  const int64_t written = divide_up(patch.columns, 8);
  const int64_t padding = spikes.stride - patch.first_column / 8 - written;
  for (int64_t row = 0; padding > 0 && row < patch.rows; ++row) std::memset(spikes[row] + written, 0, padding);
}

void fire(const Context& context, const op::Neurons& neurons, const Patch& patch, Rows<float> current) {
  fire(context, neurons, patch, current,
       context.rows<uint8_t>(neurons.spikes).from(patch.first_row, patch.first_column / 8));
}

// Makes the `read` argument of fire_backward() for a gradient that lies in these rows.
template <typename T>
auto reader(Rows<T> rows) {
  return [=](int64_t row, int64_t c, int64_t left) SPIKEFIT_LANES { return load(rows[row] + c, left); };
}

// From a patch's spike gradient, which is read(row, column, left), to its current's. Both start at the patch's corner,
// and may be the same.
template <typename Read, typename To>
void fire_backward(const Context& context, const op::Neurons& neurons, Patch patch, const Read& read, Rows<To> to) {
  with_type<int8_t>(neurons.margins, [&]<typename Margin>(Margin) HWY_ATTR {
    const auto margins = context.rows<Margin>(neurons.margins).from(patch.first_row, patch.first_column);
    const Lane leak =
        splat(with_neuron(neurons.type, [&](auto neuron) HWY_ATTR { return neuron.gradient_leak(neurons.settings); }));
    const Lane gain = splat(neurons.gain);
    const int64_t time_steps = neurons.time_steps, rows = patch.rows, columns = patch.columns;
    const int64_t ahead = std::max(time_steps, kRowsAhead);
    const Read source = read;
    const Rows<To> target = to;
    for (int64_t first = 0; first < rows; first += time_steps) {
      for_groups(columns, [&]<int64_t Width>(Group<Width>, int64_t c, int64_t left) SPIKEFIT_LANES {
        Lane later[Width];
        HWY_UNROLL(4) for (Lane& each : later) each = splat(0);
        for (int64_t row = first + time_steps - 1; row >= first; --row) {
          fetch(margins[row + ahead] + c, Width * kLanes);
          fetch(target[row + ahead] + c, Width * kLanes);
          HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) {
            const Lane stored = load(margins[row] + c + v * kLanes, left);
            const Lane margin = std::is_same_v<Margin, float> ? stored : widen_margin(stored);
            later[v] = current_gradient(source(row, c + v * kLanes, left), margin, later[v], leak);
            store(later[v] * gain, target[row] + c + v * kLanes, left);
          }
        }
      });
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

void run(const Context& context, const op::CountSpikes& op) {
  const int64_t words = op.spikes.bytes() / 8;
  context.split(words, 8 * words, [&](const Share& share) HWY_ATTR {
    const auto* bits = context.data<uint64_t>(op.spikes);
    int64_t count = 0;
    for (int64_t word = share.first; word < share.end; ++word) count += static_cast<int64_t>(hwy::PopCount(bits[word]));
    std::atomic_ref(*context.data<int64_t>(op.count)) += count;
  });
}
