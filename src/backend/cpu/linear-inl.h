// The blocks' matrices. Products with bits are event-driven, and all others are dense.

// Calls finish(Patch, Rows<float>) with each piece of the operation's input · matrix + bias.
template <typename Operation, typename Finish>
void multiply_forward(const Context& context, const Operation& op, int64_t time_steps, const Finish& finish) {
  const Tensor& input = op.input;
  const int64_t outputs = op.matrix.bias.columns;
  const float* bias = context.data(op.matrix.bias);
  if (input.type == DType::bit) {
    const auto* panels = context.data<Panel>(op.matrix.packed);
    const EventProduct product{context.rows<uint8_t>(input),     input.rows, input.columns, outputs,   panels,
                               weight_panels(context.precision), bias,       op.unit,       time_steps};
    return multiply_events(context, op, product, finish);
  }
  const ByteMatrix bytes = packed_for_counts(context, op.matrix.packed, input.columns, outputs);
  const void* weights = op.matrix.packed ? bytes.values : context.data<int8_t>(op.matrix.operand);
  const auto add_bias = [&](const Patch& patch, Rows<float> tile) HWY_ATTR {
    float scales[kTileColumns];
    std::fill_n(scales, patch.columns, op.unit);
    if (op.matrix.packed) copy_row(bytes.scales + patch.first_column, scales, patch.columns, op.unit);
    const float* offsets = bias + patch.first_column;
    constexpr int64_t kTogether = 8;  // These rows stay in the nearest cache until they are finished.
    for (int64_t first = 0; first < patch.rows; first += kTogether) {
      const int64_t rows = std::min(kTogether, patch.rows - first);
      for_lanes(patch.columns, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
        const Lane scale = load(scales + c, left), offset = load(offsets + c, left);
        float* at = tile[first] + c;
        for (int64_t row = 0; row < rows; ++row, at += tile.stride)
          store(hn::MulAdd(load(at, left), scale, offset), at, left);
      });
      finish(Patch{patch.first_row + first, rows, patch.first_column, patch.columns}, tile.from(first));
    }
  };
  multiply_tiles(context, op, forward_tiling(input, outputs, context.threads()), context.data<std::byte>(input),
                 weights, add_bias);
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
  // It does not know its time steps, but any rows may share their spikes.
  const int64_t together = kSharesSpikes && op.input.rows % kSharingRows == 0 ? kSharingRows : 1;
  multiply_forward(context, op, together, into(context.rows(op.output), op.accumulate));
}

void run(const Context& context, const op::LinearFire& op) {
  multiply_forward(context, op, op.neurons.time_steps, [&](const Patch& patch, Rows<float> current) HWY_ATTR {
    fire(context, op.neurons, patch, current);
  });
}

// For these rows of an input of bits. It is the same product as forward, with the spikes transposed and the gradient's
// rows in place of the matrix's.
template <typename Operand>
void add_event_gradient(const Context& context, const op::WeightGradient& op, int64_t first, int64_t rows) {
  const auto shared = context.shared_scratch(op);
  const PanelType type = gradient_panels(context.precision);
  const int64_t outputs = op.output_gradient.columns, width = width_of(type);
  const int64_t runs = divide_up(rows, Panel::kRows), across = divide_up(outputs, width);
  const Rows<uint8_t> fired{shared.fired, runs * Panel::kRows / 8};
  context.split(runs, rows * outputs, [&](const Share& share) HWY_ATTR {
    transpose_bits(context.rows<uint64_t>(op.input).from(first), rows, share.first * Panel::kRows,
                   share.end * Panel::kRows, {reinterpret_cast<uint64_t*>(fired.data), fired.stride / 8});
    pack_panels(context.rows<Operand>(op.output_gradient).from(first), rows, outputs, share.first * across,
                share.end * across, type, shared.panels);
  });
  const auto add_weights = into(context.rows(op.weight_gradient), true);
  multiply_events(context, op, {fired, op.input.columns, rows, outputs, shared.panels, type, nullptr, op.unit, 1},
                  [&](const Patch& patch, Rows<float> sums) HWY_ATTR {
                    add_weights(patch, sums);
                    for (int64_t run = 0; run < runs && patch.first_row == 0; ++run) {
                      add_row(shared.panels[patch.first_column / width * runs + run].sum,
                              context.data(op.bias_gradient) + patch.first_column, patch.columns);
                    }
                  });
}

// For these rows of any other input. Counts are multiplied by the gradient in bytes.
template <typename Operand>
void add_dense_gradient(const Context& context, const op::WeightGradient& op, int64_t first, int64_t rows) {
  const auto gradient = context.rows<Operand>(op.output_gradient).from(first);
  const int64_t outputs = op.output_gradient.columns;
  const ByteMatrix bytes = context.shared_scratch(op).bytes;
  float* bias_gradient = context.data(op.bias_gradient);
  if (op.in_bytes) {
    quantize_matrix(context, gradient, rows, outputs, bytes, bias_gradient);
  } else {
    context.split(divide_up(outputs, 64), rows * outputs, [&](const Share& share) HWY_ATTR {
      const int64_t column = 64 * share.first, count = std::min(outputs, 64 * share.end) - column;
      for (int64_t row = 0; row < rows; ++row) add_row(gradient[row] + column, bias_gradient + column, count);
    });
  }
  const auto add = [&](const Patch& patch, Rows<float> tile) HWY_ATTR {
    float units[kTileRows], scales[kTileColumns];
    std::fill_n(units, patch.rows, op.unit);
    std::fill_n(scales, patch.columns, 1);
    add_scaled(tile, patch.rows, patch.columns, units, op.in_bytes ? bytes.scales + patch.first_column : scales,
               context.rows(op.weight_gradient).from(patch.first_row, patch.first_column));
  };
  multiply_tiles(context, op, tiling_of(op, rows, context.threads()), context.rows<std::byte>(op.input)[first],
                 op.in_bytes ? static_cast<const void*>(bytes.values) : gradient.data, add);
}

void run(const Context& context, const op::WeightGradient& op) {
  with_type(op.output_gradient, [&]<typename Operand>(Operand) HWY_ATTR {
    const auto add = op.input.type == DType::bit ? add_event_gradient<Operand> : add_dense_gradient<Operand>;
    for (int64_t first = 0; first < op.input.rows; first += gradient_rows(op)) {
      add(context, op, first, std::min(gradient_rows(op), op.input.rows - first));
    }
  });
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
  const int64_t repeats = repeats_of(op);
  context.split(product.tiles(), op.input_gradient.size(), [&](const Share& share) HWY_ATTR {
    const auto own = context.thread_scratch(op, share.thread);
    const Rows<float> tile{own.tile, product.columns.size};
    with_type(op.output_gradient, [&]<typename Operand>(Operand) HWY_ATTR {
      for (int64_t task = share.first; task < share.end; ++task) {
        const Patch patch = patch_of(product, task);
        const auto gradient = context.rows<Operand>(op.output_gradient).from(patch.first_row * repeats);
        if (product.result_pitch > 0) {
          const Rows<float> result = context.rows(op.input_gradient).from(patch.first_row, patch.first_column);
          multiply_patch(context, share, product, task, gradient.data, context.data(op.weights), result.data);
          if (op.neurons.margins) fire_backward(context, op.neurons, patch, reader(result), result);
          continue;
        }
        if (!op.weight_scales) {
          multiply_patch(context, share, product, task, gradient.data, context.data<Operand>(op.weights), tile.data);
          if (repeats == 1) finish_gradient<Operand>(context, op, patch, reader(tile));
          for (int64_t row = 0; repeats > 1 && row < patch.rows; ++row) {
            const Patch token{(patch.first_row + row) * repeats, repeats, patch.first_column, patch.columns};
            finish_gradient<Operand>(context, op, token, reader(Rows<float>{tile[row], 0}));
          }
          continue;
        }
        if (task == share.first || patch.first_column == 0)
          quantize_rows(gradient, patch.rows, product.depth, own.bytes, own.scales);
        multiply_patch(context, share, product, task, own.bytes, context.data<int8_t>(op.weights), tile.data);
        const float *by_row = own.scales, *by_column = context.data(op.weight_scales) + patch.first_column;
        finish_gradient<Operand>(context, op, patch, [=](int64_t r, int64_t c, int64_t left) SPIKEFIT_LANES {
          return load(tile[r] + c, left) * load(by_column + c, left) * splat(by_row[r]);
        });
      }
    });
  });
}
