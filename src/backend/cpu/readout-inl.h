// From the residual stream to what the head reads.

template <typename To>
HWY_INLINE void scale_channels(const float* from, const float* gain, To* to, int64_t count) {
  for (int64_t c = 0; c < count; c += kLanes) {
    store(load(from + c, count - c) * load(gain + c, count - c), to + c, count - c);
  }
}

void run(const Context& context, const op::Readout& op) {
  const int64_t time_steps = op.x.rows / op.hidden.rows, d = op.x.columns;
  context.split(op.hidden.rows, op.x.size(), [&](const Share& share) HWY_ATTR {
    for (int64_t token = share.first; token < share.end; ++token) {
      float* mixed =
          op.norm.values ? context.rows(op.norm.values)[token] : context.thread_scratch(op, share.thread).mixed;
      copy_row(context.rows(op.table)[context.token(op.windows, token)], mixed, d, *context.data(op.mix));
      for (int64_t t = 0; t < time_steps; ++t) {
        add_row(context.rows(op.x)[token * time_steps + t], mixed, d, 1 / static_cast<float>(time_steps));
      }
      const float inverse = inverse_rms(mixed, d);
      copy_row(mixed, mixed, d, inverse);
      if (op.norm.values) context.data(op.norm.inverse_rms)[token] = inverse;
      with_type(op.hidden, [&]<typename Operand>(Operand) HWY_ATTR {
        scale_channels(mixed, context.data(op.gain), context.rows<Operand>(op.hidden)[token], d);
      });
    }
  });
}

void run(const Context& context, const op::ReadoutBackward& op) {
  const int64_t tokens = op.hidden_gradient.rows, time_steps = op.stream.gradient.rows / tokens, d = op.gain.columns;
  const Rows<float> gradient = context.rows(op.hidden_gradient), values = context.rows(op.norm.values);
  context.split(divide_up(d, kLanes), tokens * d / 4, [&](const Share& share) HWY_ATTR {
    for (int64_t c = share.first * kLanes; c < share.end * kLanes; c += kLanes) {
      Lane sum = load(context.data(op.gain_gradient) + c, d - c);
      for (int64_t token = 0; token < tokens; ++token) {
        sum = hn::MulAdd(load(gradient[token] + c, d - c), load(values[token] + c, d - c), sum);
      }
      store(sum, context.data(op.gain_gradient) + c, d - c);
    }
  });
  context.split(tokens, op.stream.gradient.size(), [&](const Share& share) HWY_ATTR {
    for (int64_t token = share.first; token < share.end; ++token) {
      scale_channels(gradient[token], context.data(op.gain), gradient[token], d);
      const Lane along = splat(dot(gradient[token], values[token], d) / static_cast<float>(d));
      const Lane inverse = splat(context.data(op.norm.inverse_rms)[token]);
      for_lanes(d, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
        float* at = gradient[token] + c;
        store(norm_backward(load(at, left), load(values[token] + c, left), along, inverse), at, left);
      });
      for (int64_t row = token * time_steps; row < (token + 1) * time_steps; ++row) {
        float* to = context.rows(op.stream.gradient)[row];
        copy_row(gradient[token], to, d, 1 / static_cast<float>(time_steps));
        if (op.stream.operand.type == DType::half) copy_row(to, context.rows<Half>(op.stream.operand)[row], d);
      }
    }
  });
}
