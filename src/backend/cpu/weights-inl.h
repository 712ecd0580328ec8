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
  context.split(Panel::count(rows, columns, context.precision), op.weights.size(), [&](const Share& share) HWY_ATTR {
    pack_panels(context.rows(op.weights), rows, columns, share.first, share.end, context.precision,
                context.data<Panel>(op.packed));
  });
}

// Calls visit(value, its place in `dense`) for each connection. Outputs whose places share a cache line go together,
// and a thread first calls begin(first output, end) with its own.
template <typename Operation, typename Begin, typename Visit>
void visit_connections(const Context& context, const Operation& op, const Begin& begin, const Visit& visit) {
  constexpr int64_t kTogether = 16;
  context.split(divide_up(op.index.rows, kTogether), op.dense.size(), [&](const Share& share) HWY_ATTR {
    const auto index = context.rows<int32_t>(op.index);
    const Rows<float> values = context.rows(op.values), dense = context.rows(op.dense);
    const int64_t end = std::min(op.index.rows, share.end * kTogether);
    begin(share.first * kTogether, end);
    for (int64_t first = share.first * kTogether; first < end; first += kTogether) {
      for (int64_t j = 0; j < index.stride; ++j) {
        for (int64_t output = first; output < std::min(end, first + kTogether); ++output) {
          visit(values[output][j], dense[index[output][j]][output]);
        }
      }
    }
  });
}

void run(const Context& context, const op::Expand& op) {
  const auto clear = [&](int64_t first, int64_t end) HWY_ATTR {
    for (int64_t row = 0; row < op.dense.rows; ++row) std::fill_n(context.rows(op.dense)[row] + first, end - first, 0);
  };
  visit_connections(context, op, clear, [](float value, float& place) HWY_ATTR { place = value; });
}

void run(const Context& context, const op::Gather& op) {
  visit_connections(
      context, op, [](int64_t, int64_t) HWY_ATTR {}, [](float& value, float place) HWY_ATTR { value += place; });
}
