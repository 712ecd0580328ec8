// Clipping, and the optimizers' work on each element.

void run(const Context& context, const op::Ready& op) {
  if (context.ready != nullptr) (*context.ready)(context.data(op.gradient), op.gradient.size(), nullptr);
}

void run(const Context& context, const op::GradientNorm& op) {
  constexpr int64_t kBlock = 1024;  // Short enough to sum in floats.
  const int64_t count = op.gradient.size(), blocks = divide_up(count, kBlock);
  context.split(blocks, count, [&](const Share& share) HWY_ATTR {
    double squares = 0;
    for (int64_t first = share.first * kBlock; first < share.end * kBlock; first += kBlock) {
      const float* block = context.data(op.gradient) + first;
      squares += dot(block, block, std::min(kBlock, count - first));
    }
    *context.thread_scratch(op, share.thread).squares = squares;
  });
  double squares = 0;
  for (int part = 0; part < context.parts(blocks, count); ++part) squares += *context.thread_scratch(op, part).squares;
  judge_step(*context.data<StepControl>(op.control), std::exchange(*context.data(op.loss), 0),
             static_cast<float>(std::sqrt(squares)), op.clip);
}

void run(const Context& context, const op::AdamW& op) {
  if (context.data<StepControl>(op.control)->applied == 0) return run(context, op::Clear{op.gradient});
  split_elements(context, op.weights.size(), [&](int64_t first, int64_t end) HWY_ATTR {
    const StepControl control = *context.data<StepControl>(op.control);
    const float weight_decay = op.weight_decay;
    float *weights = context.data(op.weights), *gradient = context.data(op.gradient);
    float *firsts = context.data(op.first_moment), *seconds = context.data(op.second_moment);
    Half* narrow = context.data<Half>(op.narrow);
    for (int64_t at = first; at < end; at += kLanes) {
      const int64_t left = end - at;
      Lane weight = load(weights + at, left), mean = load(firsts + at, left), square = load(seconds + at, left);
      const Lane slope = load(gradient + at, left);
      adamw(weight, mean, square, slope, weight_decay, control);
      store(weight, weights + at, left);
      store(mean, firsts + at, left);
      store(square, seconds + at, left);
      // Most of the embedding's gradient is zeros already, which need not go back to memory.
      if (!hn::AllTrue(kFloats, slope == splat(0))) store(splat(0), gradient + at, left);
      if (narrow != nullptr) store(weight, narrow + at, left);
    }
  });
}

void run(const Context& context, const op::Momentum& op) {
  const StepControl control = *context.data<StepControl>(op.control);
  if (control.applied == 0) {
    run(context, op::Clear{op.direction});
    return run(context, op::Clear{op.gradient});
  }
  // The directions wait in the gradient's place until their norm is known.
  const Rows<float> gradient = context.rows(op.gradient), momentum = context.rows(op.momentum);
  const int64_t rows = op.gradient.rows, columns = op.gradient.columns, work = op.gradient.size();
  context.split(rows, work, [&](const Share& share) HWY_ATTR {
    double squares = 0;
    for (int64_t row = share.first; row < share.end; ++row) {
      Lane sum = splat(0);
      for_lanes(columns, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
        Lane mean = load(momentum[row] + c, left);
        const Lane direction = muon_direction(mean, load(gradient[row] + c, left), control);
        store(mean, momentum[row] + c, left);
        store(direction, gradient[row] + c, left);
        sum = hn::MulAdd(direction, direction, sum);
      });
      squares += total(sum);
    }
    *context.thread_scratch(op, share.thread).squares = squares;
  });
  double squares = 0;
  for (int part = 0; part < context.parts(rows, work); ++part) squares += *context.thread_scratch(op, part).squares;
  const float inverse = 1 / std::max(static_cast<float>(std::sqrt(squares)), kLeastMuonNorm);
  context.split(rows, work, [&](const Share& share) HWY_ATTR {
    const int64_t count = (share.end - share.first) * columns;
    with_type(op.direction, [&]<typename Operand>(Operand) HWY_ATTR {
      copy_row(gradient[share.first], context.rows<Operand>(op.direction)[share.first], count, inverse);
    });
    std::fill_n(gradient[share.first], count, 0);
  });
}

void run(const Context& context, const op::Descend& op) {
  const StepControl control = *context.data<StepControl>(op.control);
  if (control.applied == 0) return;
  split_elements(context, op.weights.size(), [&](int64_t first, int64_t end) HWY_ATTR {
    with_type(op.direction, [&]<typename Operand>(Operand) HWY_ATTR {
      float* weights = context.data(op.weights) + first;
      const Operand* direction = context.data<Operand>(op.direction) + first;
      Half* narrow = op.narrow ? context.data<Half>(op.narrow) + first : nullptr;
      const float gain = op.gain, weight_decay = op.weight_decay;
      for_lanes(end - first, [=](int64_t c, int64_t left) SPIKEFIT_LANES {
        const Lane weight = descend(load(weights + c, left), load(direction + c, left), gain, weight_decay, control);
        store(weight, weights + c, left);
        if (narrow != nullptr) store(weight, narrow + c, left);
      });
    });
  });
}
