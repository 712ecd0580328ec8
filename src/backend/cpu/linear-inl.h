// The blocks' matrices. Products with spikes are event-driven; the input gradient is dense.

EventProduct forward_product(const Context& context, const Tensor& input, const op::Matrix& matrix, int64_t unit) {
  return {
      context.rows<uint8_t>(input), input.rows, input.columns, matrix.bias.columns, context.data<Panel>(matrix.packed),
      context.data(matrix.bias),    unit};
}

// What finishes an event product by writing or adding it to `output`.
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
  const auto shared = context.shared(op);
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

template <typename Operand>
void multiply_gradient(const Context& context, const op::InputGradient& op, const Patch& patch, int thread,
                       Rows<float> tile, const Operand* gradient) {
  const int64_t outputs = op.weights.columns, depth = tile_size(outputs, 64, kTileDepth, 1);
  for (int64_t k = 0; k < outputs; k += depth) {
    const int64_t count = std::min(depth, outputs - k);
    context.multiply(
        thread,
        {patch.rows, patch.columns, count, op.weights.type, {outputs, 1}, {1, outputs}, {tile.stride, 1}, k > 0},
        gradient + k, context.rows<Operand>(op.weights)[patch.first_column] + k, tile.data);
  }
}

// `read` gives the patch's gradient of the spikes.
template <typename Operand, typename Read>
void finish_gradient(const Context& context, const op::InputGradient& op, Patch patch, Read read) {
  if (context.preparing) return;
  const auto to = context.rows<Operand>(op.input_gradient).from(patch.first_row, patch.first_column);
  if (op.neurons.margins) return fire_backward(context, op.neurons, patch, read, to);
  for (int64_t row = 0; row < patch.rows; ++row) {
    for_lanes(patch.columns,
              [&](int64_t c, int64_t left) SPIKEFIT_LANES { store(read(row, c, left), to[row] + c, left); });
  }
}

void run(const Context& context, const op::InputGradient& op) {
  const int64_t rows = op.input_gradient.rows, inputs = op.weights.rows, outputs = op.weights.columns;
  const int64_t height = tile_size(rows, op.neurons.time_steps, kTileRows, context.threads());
  const int64_t width = tile_size(inputs, 64, kTileColumns, 1), across = divide_up(inputs, width);
  context.split(divide_up(rows, height) * across, rows * inputs, [&](const Share& share) HWY_ATTR {
    const auto own = context.own(op, share.thread);
    const Rows<float> tile{own.tile, width};
    with_type(op.output_gradient, [&]<typename Operand>(Operand) HWY_ATTR {
      for (int64_t task = share.first; task < share.end; ++task) {
        const int64_t row = task / across * height, column = task % across * width;
        const Patch patch{row, std::min(height, rows - row), column, std::min(width, inputs - column)};
        const auto gradient = context.rows<Operand>(op.output_gradient).from(row);
        if (!op.weight_scales) {
          multiply_gradient(context, op, patch, share.thread, tile, gradient.data);
          finish_gradient<Operand>(context, op, patch, reader(tile));
          continue;
        }
        if (!context.preparing && (task == share.first || column == 0)) {
          quantize_rows(gradient, patch.rows, outputs, own.bytes, own.scales);
        }
        multiply_gradient(context, op, patch, share.thread, tile, own.bytes);
        const float *by_row = own.scales, *by_column = context.data(op.weight_scales) + column;
        finish_gradient<Operand>(context, op, patch, [=](int64_t r, int64_t c, int64_t left) SPIKEFIT_LANES {
          return load(tile[r] + c, left) * load(by_column + c, left) * splat(by_row[r]);
        });
      }
    });
  });
}
