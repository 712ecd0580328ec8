// The blocks' matrices. Products with spikes are event-driven; the input gradient is dense.

EventProduct forward_product(const Context& context, const Tensor& input, const op::Matrix& matrix, int64_t unit) {
  return {
      context.rows<uint8_t>(input), input.rows, input.columns, matrix.bias.columns, context.data<Panel>(matrix.packed),
      context.data(matrix.bias),    unit};
}

// Makes the `finish` argument of a product whose result is written, or added, to `output`.
auto into(Rows<float> output, bool accumulate) {
  return [=](const Patch& patch, Rows<float> sums) HWY_ATTR {
    const Rows<float> to = output.from(patch.first_row, patch.first_column);
    const int64_t columns = patch.columns;
    for (int64_t row = 0; row < patch.rows; ++row) {
      fetch(to[row + kRowsAhead], columns);
      accumulate ? add_row(sums[row], to[row], columns) : copy_row(sums[row], to[row], columns);
    }
  };
}

void run(const Context& context, const op::Linear& op) {
  multiply_events(context, op, forward_product(context, op.input, op.matrix, 1),
                  into(context.rows(op.output), op.accumulate));
}

void run(const Context& context, const op::LinearFire& op) {
  multiply_events(context, op, forward_product(context, op.input, op.matrix, op.neurons.time_steps),
                  [&](const Patch& patch, Rows<float> current) HWY_ATTR { fire(context, op.neurons, patch, current); });
}

// The same product as forward, with the spikes transposed and the gradient's rows in place of the matrix's.
void run(const Context& context, const op::WeightGradient& op) {
  const auto shared = context.shared_scratch(op);
  const int64_t outputs = op.output_gradient.columns, width = Panel::columns(context.precision);
  for (int64_t first = 0; first < op.input.rows; first += gradient_rows(op)) {
    const int64_t rows = std::min(gradient_rows(op), op.input.rows - first), runs = divide_up(rows, Panel::kRows);
    const Rows<uint8_t> fired{shared.fired, runs * Panel::kRows / 8};
    context.split(runs, rows * outputs, [&](const Share& share) HWY_ATTR {
      transpose_bits(context.rows<uint64_t>(op.input).from(first), rows, share.first * Panel::kRows,
                     share.end * Panel::kRows, {reinterpret_cast<uint64_t*>(fired.data), fired.stride / 8});
      with_type(op.output_gradient, [&]<typename Operand>(Operand) HWY_ATTR {
        const int64_t across = divide_up(outputs, width);
        pack_panels(context.rows<Operand>(op.output_gradient).from(first), rows, outputs, share.first * across,
                    share.end * across, context.precision, shared.panels);
      });
    });
    const auto add_weights = into(context.rows(op.weight_gradient), true);
    multiply_events(context, op, {fired, op.input.columns, rows, outputs, shared.panels, nullptr, 1},
                    [&](const Patch& patch, Rows<float> sums) HWY_ATTR {
                      add_weights(patch, sums);
                      for (int64_t run = 0; run < runs && patch.first_row == 0; ++run) {
                        add_row(shared.panels[patch.first_column / width * runs + run].sum,
                                context.data(op.bias_gradient) + patch.first_column, patch.columns);
                      }
                    });
  }
}

// Makes one tile of the product in `tile`. `a` is the first of the tile's rows, and `b` is the whole matrix.
template <typename A, typename B>
void multiply_tile(const Context& context, int thread, const TiledProduct& product, const Patch& patch, const A* a,
                   const B* b, float* tile) {
  context.multiply(thread, product.shape(patch.rows, patch.columns), a, b + patch.first_column * product.b.column,
                   tile);
}

// The tiles of a product are numbered along each row of tiles in turn.
Patch patch_of(const TiledProduct& product, int64_t tile) {
  const int64_t row = tile / product.columns.count, column = tile % product.columns.count;
  return {product.rows.first(row), product.rows.length(row), product.columns.first(column),
          product.columns.length(column)};
}

// `read` gives the patch's gradient of the spikes.
template <typename Operand, typename Read>
void finish_gradient(const Context& context, const op::InputGradient& op, Patch patch, Read read) {
  const auto to = context.rows<Operand>(op.input_gradient).from(patch.first_row, patch.first_column);
  if (op.neurons.margins) return fire_backward(context, op.neurons, patch, read, to);
  for (int64_t row = 0; row < patch.rows; ++row) {
    for_lanes(patch.columns,
              [&](int64_t c, int64_t left) SPIKEFIT_LANES { store(read(row, c, left), to[row] + c, left); });
  }
}

void run(const Context& context, const op::InputGradient& op) {
  const TiledProduct product = tiling_of(op, context.threads());
  context.split(product.tiles(), op.input_gradient.size(), [&](const Share& share) HWY_ATTR {
    const auto own = context.thread_scratch(op, share.thread);
    const Rows<float> tile{own.tile, product.columns.size};
    with_type(op.output_gradient, [&]<typename Operand>(Operand) HWY_ATTR {
      for (int64_t task = share.first; task < share.end; ++task) {
        const Patch patch = patch_of(product, task);
        const auto gradient = context.rows<Operand>(op.output_gradient).from(patch.first_row);
        if (!op.weight_scales) {
          multiply_tile(context, share.thread, product, patch, gradient.data, context.data<Operand>(op.weights),
                        tile.data);
          finish_gradient<Operand>(context, op, patch, reader(tile));
          continue;
        }
        if (task == share.first || patch.first_column == 0)
          quantize_rows(gradient, patch.rows, product.depth, own.bytes, own.scales);
        multiply_tile(context, share.thread, product, patch, own.bytes, context.data<int8_t>(op.weights), tile.data);
        const float *by_row = own.scales, *by_column = context.data(op.weight_scales) + patch.first_column;
        finish_gradient<Operand>(context, op, patch, [=](int64_t r, int64_t c, int64_t left) SPIKEFIT_LANES {
          return load(tile[r] + c, left) * load(by_column + c, left) * splat(by_row[r]);
        });
      }
    });
  });
}
