// The sparse block's memory: a decaying trace along the sequence.

// Runs time steps `first` to `end` of one window, in the order of their rows.
template <typename T>
void trace_window(const op::Trace& op, Rows<T> values, int64_t first, int64_t end, Rows<float> traces) {
  constexpr int64_t kPeriod = 8;
  static const auto kFactors = [] {
    std::array<std::array<float, kPeriod + kMaxLanes>, 2> factors{};
    for (int64_t c = 0; c < kPeriod + kMaxLanes; ++c) {
      factors[0][c] = trace_keep(c);
      factors[1][c] = std::sqrt(1 - trace_keep(c) * trace_keep(c));
    }
    return factors;
  }();
  const float *keep = kFactors[0].data(), *take = kFactors[1].data();
  const int64_t channels = op.values.columns, seq_len = op.seq_len, time_steps = op.time_steps;
  const int64_t stride = (op.reverse ? -time_steps : time_steps) * values.stride;
  T* token = values[op.reverse ? (seq_len - 1) * time_steps : 0];
  for (int64_t step = 0; step < seq_len; ++step) {
    for (int64_t t = first; t < end; ++t) {
      T* row = token + step * stride + t * values.stride;
      float* trace = traces[t];
      for_groups(channels, [&]<int64_t Width>(Group<Width>, int64_t start, int64_t left) SPIKEFIT_LANES {
        fetch(row + 2 * stride + start, Width * kLanes);
        HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) {
          const int64_t c = start + v * kLanes, phase = kLanes < kPeriod ? c % kPeriod : 0;
          const Lane next = load(keep + phase) * load(trace + c, left) + load(take + phase) * load(row + c, left);
          store(next, trace + c, left);
          store(next, row + c, left);
        }
      });
    }
  }
}

void run(const Context& context, const op::Trace& op) {
  const int64_t time_steps = op.time_steps;
  context.split(op.values.rows / op.seq_len, op.values.size(), [&](const Share& share) HWY_ATTR {
    const Rows<float> traces{op.carry ? context.data(op.carry) : context.thread_scratch(op, share.thread).trace,
                             op.values.columns};
    with_type(op.values, [&]<typename T>(T) HWY_ATTR {
      for (int64_t task = share.first / time_steps * time_steps; task < share.end; task += time_steps) {
        if (!op.carry) std::fill_n(traces.data, time_steps * traces.stride, 0);
        trace_window(op, context.rows<T>(op.values).from(task * op.seq_len), std::max<int64_t>(share.first - task, 0),
                     std::min(share.end - task, time_steps), traces);
      }
    });
  });
}
