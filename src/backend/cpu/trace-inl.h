// The sparse block's memory: a decaying trace along the sequence.

void run(const Context& context, const op::Trace& op) {
  constexpr int64_t kPeriod = 8;
  float keep[kPeriod + kMaxLanes], take[kPeriod + kMaxLanes];
  for (int64_t c = 0; c < kPeriod + kMaxLanes; ++c) {
    keep[c] = trace_keep(c);
    take[c] = std::sqrt(1 - keep[c] * keep[c]);
  }
  context.split(op.values.rows / op.seq_len, op.values.size(), [&](const Share& share) HWY_ATTR {
    with_type(op.values, [&]<typename T>(T) HWY_ATTR {
      const int64_t channels = op.values.columns;
      for (int64_t task = share.first; task < share.end; ++task) {
        const int64_t window = task / op.time_steps, t = task % op.time_steps;
        float* trace = op.carry ? context.rows(op.carry)[t] : context.own(op, share.thread).trace;
        if (!op.carry) std::fill_n(trace, channels, 0);
        for (int64_t step = 0; step < op.seq_len; ++step) {
          const int64_t position = op.reverse ? op.seq_len - 1 - step : step;
          T* values = context.rows<T>(op.values)[(window * op.seq_len + position) * op.time_steps + t];
          for_lanes(channels, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
            const int64_t phase = c & (kPeriod - 1);
            const Lane next = load(keep + phase) * load(trace + c, left) + load(take + phase) * load(values + c, left);
            store(next, trace + c, left);
            store(next, values + c, left);
          });
        }
      }
    });
  });
}
