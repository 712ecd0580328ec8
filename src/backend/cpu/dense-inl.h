// Dense products, one tile to a thread at a time.

// The tiles of a product are numbered along each row of tiles in turn.
Patch patch_of(const TiledProduct& product, int64_t tile) {
  const int64_t row = tile / product.columns.count, column = tile % product.columns.count;
  return {product.rows.first(row), product.rows.length(row), product.columns.first(column),
          product.columns.length(column)};
}

// Makes the patch with this number in `tile`. A thread calls it for each patch of its share in turn. `a` is the patch's
// first row of the left side, and `b` the whole right side.
void multiply_patch(const Context& context, const Share& share, const TiledProduct& product, int64_t number,
                    const void* a, const void* b, float* tile) {
  const Patch patch = patch_of(product, number);
  const Reuse reuse = share.end - share.first == 1 ? Reuse{}
                      : product.columns.count == 1 ? Reuse{Side::b, number > share.first}
                                                   : Reuse{Side::a, number > share.first && patch.first_column > 0};
  const auto* columns =
      static_cast<const std::byte*>(b) + size_of(product.input) * patch.first_column * product.b.column;
  context.multiply(share.thread, product.shape(patch.rows, patch.columns), a, columns, tile, reuse);
}

// Calls finish(Patch, Rows<float>) with each patch of a · b. The operation's ThreadScratch must have a `tile`.
template <typename Operation, typename Finish>
void multiply_tiles(const Context& context, const Operation& op, const TiledProduct& product, const void* a,
                    const void* b, const Finish& finish) {
  const int64_t work = product.rows.total * product.columns.total * divide_up(product.depth, 128);
  context.split(product.tiles(), work, [&](const Share& share) HWY_ATTR {
    float* tile = context.thread_scratch(op, share.thread).tile;
    for (int64_t task = share.first; task < share.end; ++task) {
      const Patch patch = patch_of(product, task);
      const auto* rows = static_cast<const std::byte*>(a) + size_of(product.input) * patch.first_row * product.a.row;
      multiply_patch(context, share, product, task, rows, b, tile);
      finish(patch, Rows<float>{tile, product.columns.size});
    }
  });
}

// to += from, times the scales of its row and its column.
void add_scaled(Rows<float> from, int64_t rows, int64_t columns, const float* by_row, const float* by_column,
                Rows<float> to) {
  for (int64_t row = 0; row < rows; ++row) {
    const Lane scale = splat(by_row[row]);
    fetch(to[row + 8], columns);
    for_lanes(columns, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
      const Lane value = load(from[row] + c, left) * load(by_column + c, left);
      store(hn::MulAdd(value, scale, load(to[row] + c, left)), to[row] + c, left);
    });
  }
}

void run(const Context& context, const op::Product& op) {
  const auto finish = [&](const Patch& patch, Rows<float> product) HWY_ATTR {
    with_type(op.output, [&]<typename Operand>(Operand) HWY_ATTR {
      const auto addend = context.rows<Operand>(op.addend).from(patch.first_row, patch.first_column);
      const auto output = context.rows<Operand>(op.output).from(patch.first_row, patch.first_column);
      const Lane scale = splat(op.scale), addend_scale = splat(op.addend_scale);
      for (int64_t row = 0; row < patch.rows; ++row) {
        for_lanes(patch.columns, [&](int64_t c, int64_t left) SPIKEFIT_LANES {
          const Lane added = addend.data == nullptr ? splat(0) : load(addend[row] + c, left) * addend_scale;
          store(hn::MulAdd(load(product[row] + c, left), scale, added), output[row] + c, left);
        });
      }
    });
  };
  multiply_tiles(context, op, tiling_of(op, context.threads()), context.data<std::byte>(op.a),
                 context.data<std::byte>(op.b), finish);
}
