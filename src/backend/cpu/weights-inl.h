// The forms that a matrix takes on its way to and from the products.

// Calls body(first, end) with each thread's elements, in whole cache lines.
template <typename Body>
void split_elements(const Context& context, int64_t count, const Body& body) {
  constexpr int64_t kUnit = 64;
  context.split(divide_up(count, kUnit), count / 2,
                [&](const Share& share) HWY_ATTR { body(share.first * kUnit, std::min(count, share.end * kUnit)); });
}

void run(const Context& context, const op::Clear& op) {
  split_elements(context, op.tensor.bytes(), [&](int64_t first, int64_t end) HWY_ATTR {
    std::memset(context.data<std::byte>(op.tensor) + first, 0, end - first);
  });
}

void run(const Context& context, const op::Merge& op) {
  split_elements(context, op.total.size(), [&](int64_t first, int64_t end) HWY_ATTR {
    float* total = context.data(op.total) + first;
    for (int64_t row = 0; row < op.parts.rows; ++row) {
      float* part = context.rows(op.parts)[row] + first;
      for_lanes(end - first, [=](int64_t c, int64_t left) SPIKEFIT_LANES {
        store(load(total + c, left) + load(part + c, left), total + c, left);
        store(splat(0), part + c, left);
      });
    }
  });
}

void run(const Context& context, const op::Narrow& op) {
  split_elements(context, op.from.size(), [&](int64_t first, int64_t end) HWY_ATTR {
    copy_row(context.data(op.from) + first, context.data<Half>(op.to) + first, end - first);
  });
}

void run(const Context& context, const op::Pack& op) {
  const int64_t rows = op.weights.rows, columns = op.weights.columns;
  if (op.input == DType::i8) {
    return quantize_matrix(context, context.rows(op.weights), rows, columns,
                           packed_for_counts(context, op.packed, rows, columns));
  }
  context.split(Panel::count(rows, columns, context.precision), op.weights.size(), [&](const Share& share) HWY_ATTR {
    pack_panels(context.rows(op.weights), rows, columns, share.first, share.end, weight_panels(context.precision),
                context.data<Panel>(op.packed));
  });
}

// Calls body(first output, outputs, strip) for each kStripColumns outputs of a sparse matrix. The strip is room for
// those columns of `dense`, close together, where rows far apart would share a few of the cache's sets.
template <typename Operation, typename Body>
void split_strips(const Context& context, const Operation& op, const Body& body) {
  context.split(divide_up(op.index.rows, kStripColumns), op.dense.size(), [&](const Share& share) HWY_ATTR {
    const Rows<float> strip{context.thread_scratch(op, share.thread).strip, kStripColumns};
    for (int64_t first = share.first * kStripColumns; first < share.end * kStripColumns; first += kStripColumns) {
      body(first, std::min(kStripColumns, op.index.rows - first), strip);
    }
  });
}

void run(const Context& context, const op::Expand& op) {
  split_strips(context, op, [&](int64_t first, int64_t outputs, Rows<float> strip) HWY_ATTR {
    const auto index = context.rows<int32_t>(op.index).from(first);
    const Rows<float> values = context.rows(op.values).from(first), dense = context.rows(op.dense).from(0, first);
    const int64_t inputs = op.dense.rows;
    std::fill_n(strip.data, inputs * kStripColumns, 0);
    for (int64_t output = 0; output < outputs; ++output) {
      for (int64_t j = 0; j < index.stride; ++j)
        strip.data[index[output][j] * kStripColumns + output] = values[output][j];
    }
    for (int64_t row = 0; row < inputs; ++row) copy_row(strip[row], dense[row], outputs);
  });
}

void run(const Context& context, const op::Gather& op) {
  split_strips(context, op, [&](int64_t first, int64_t outputs, Rows<float> strip) HWY_ATTR {
    const auto index = context.rows<int32_t>(op.index).from(first);
    const Rows<float> values = context.rows(op.values).from(first), dense = context.rows(op.dense).from(0, first);
    for (int64_t row = 0, inputs = op.dense.rows; row < inputs; ++row) copy_row(dense[row], strip[row], outputs);
    for (int64_t output = 0; output < outputs; ++output) {
      for (int64_t j = 0; j < index.stride; ++j)
        values[output][j] += strip.data[index[output][j] * kStripColumns + output];
    }
  });
}
