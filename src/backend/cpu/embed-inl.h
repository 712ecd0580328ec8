// The embedding table.

void run(const Context& context, const op::Embed& op) {
  split_tokens(context, op.x, op.time_steps, [&](const Patch& patch) HWY_ATTR {
    for (int64_t row = patch.first_row; row < patch.first_row + patch.rows; row += op.time_steps) {
      const float* embedding = context.rows(op.table)[context.token(op.windows, row / op.time_steps)];
      for (int64_t t = 0; t < op.time_steps; ++t) copy_row(embedding, context.rows(op.x)[row + t], op.x.columns);
    }
  });
}

void run(const Context& context, const op::EmbedBackward& op) {
  const int64_t tokens = op.readout_gradient.rows, time_steps = op.x_gradient.rows / tokens, d = op.table.columns;
  float* dots = context.shared_scratch(op).dots;
  // A thread owns the ids that leave its remainders, so no two add to one row.
  const int64_t classes = context.threads();
  context.split(classes, op.x_gradient.size(), [&](const Share& share) HWY_ATTR {
    for (int64_t token = 0; token < tokens; ++token) {
      const int64_t id = context.token(op.windows, token);
      if (id % classes < share.first || id % classes >= share.end) continue;
      const float* from_readout = context.rows(op.readout_gradient)[token];
      float* to = context.rows(op.table_gradient)[id];
      add_row(from_readout, to, d, *context.data(op.mix));
      for (int64_t t = 0; t < time_steps; ++t) add_row(context.rows(op.x_gradient)[token * time_steps + t], to, d);
      dots[token] = dot(from_readout, context.rows(op.table)[id], d);
    }
  });
  *context.data(op.mix_gradient) += static_cast<float>(std::accumulate(dots, dots + tokens, 0.0));
}
