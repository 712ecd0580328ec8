// Matrices as bytes, with a scale for each row or column, for products of int8.

// Stores the nearest whole numbers to value(0) up to value(Width - 1).
template <int64_t Width, typename Byte, typename Value>
HWY_INLINE void store_bytes(const Value& value, Byte* to, int64_t left) {
  const auto whole = [&](int64_t v) SPIKEFIT_LANES {
    return hn::BitCast(kInts, value(v) + splat(kRoundingShift)) - hn::BitCast(kInts, splat(kRoundingShift));
  };
  if constexpr (Width == 1) {
    const hn::Rebind<Byte, decltype(kFloats)> bytes;
    hn::StoreN(hn::DemoteTo(bytes, whole(0)), bytes, to, left);
  } else {
    hn::StoreU(four_as_bytes<Byte>(whole), hn::Repartition<Byte, decltype(kFloats)>(), to);
  }
}

// Magnitudes are ordered as their bits are, and those put NaN first, so that it is not lost.
template <typename T>
HWY_INLINE float largest_magnitude(const T* row, int64_t count) {
  using Bits = hwy::MakeUnsigned<T>;
  const hn::ScalableTag<Bits> tag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag));
  const auto* bits = reinterpret_cast<const Bits*>(row);
  const auto magnitude = hn::Set(tag, static_cast<Bits>(~hwy::SignMask<T>()));
  auto largest = hn::Zero(tag);
  int64_t c = 0;
  for (; c + kCount <= count; c += kCount) largest = hn::Max(largest, hn::LoadU(tag, bits + c) & magnitude);
  if (c < count) largest = hn::Max(largest, hn::LoadN(tag, bits + c, count - c) & magnitude);
  return std::bit_cast<float>(uint32_t{hn::ReduceMax(tag, largest)} << (32 - 8 * sizeof(T)));
}

// What op::Quantize does. The rows of `to` lie end to end.
template <typename T>
void quantize_rows(Rows<T> from, int64_t rows, int64_t columns, int8_t* to, float* scales) {
  constexpr int64_t kTogether = 8;  // Their scales are found first, so that no row waits for its own.
  for (int64_t first = 0; first < rows; first += kTogether) {
    const int64_t end = std::min(rows, first + kTogether);
    for (int64_t row = first; row < end; ++row) {
      scales[row] = largest_magnitude(from[row], columns) / kLargestByte + kLeastScale;
    }
    for (int64_t row = first; row < end; ++row, to += columns) {
      const Lane inverse = splat(1 / scales[row]);
      const T* values = from[row];
      for_groups(columns, [&]<int64_t Width>(Group<Width>, int64_t c, int64_t left) SPIKEFIT_LANES {
        fetch(values + 2 * kTogether * from.stride + c, Width * kLanes);
        store_bytes<Width>([&](int64_t v) SPIKEFIT_LANES { return load(values + c + v * kLanes, left) * inverse; },
                           to + c, left);
      });
    }
  }
}

// The same with a scale for each column. If `sums` is not null, each column's sum is added to it.
template <typename T>
void quantize_columns(Rows<T> from, int64_t rows, int64_t columns, Rows<int8_t> to, float* scales,
                      float* sums = nullptr) {
  for_groups(columns, [&]<int64_t Width>(Group<Width>, int64_t c, int64_t left) SPIKEFIT_LANES {
    Lane largest[Width], sum[Width], inverse[Width];
    HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) largest[v] = sum[v] = splat(0);
    for (int64_t row = 0; row < rows; ++row) {
      HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) {
        const Lane value = load(from[row] + c + v * kLanes, left);
        largest[v] = hn::Max(largest[v], hn::Abs(value));
        sum[v] += value;
      }
    }
    HWY_UNROLL(4) for (int64_t v = 0; v < Width; ++v) {
      const Lane scale = largest[v] / splat(kLargestByte) + splat(kLeastScale);
      store(scale, scales + c + v * kLanes, left);
      if (sums != nullptr) store(load(sums + c + v * kLanes, left) + sum[v], sums + c + v * kLanes, left);
      inverse[v] = splat(1) / scale;
    }
    for (int64_t row = 0; row < rows; ++row) {
      const T* values = from[row] + c;
      fetch(values + Width * kLanes, Width * kLanes);
      store_bytes<Width>([&](int64_t v) SPIKEFIT_LANES { return load(values + v * kLanes, left) * inverse[v]; },
                         to[row] + c, left);
    }
  });
}

// Shares quantize_columns() out among the threads.
template <typename T>
void quantize_matrix(const Context& context, Rows<T> from, int64_t rows, int64_t columns, const ByteMatrix& to,
                     float* sums = nullptr) {
  context.split(divide_up(columns, 64), rows * columns, [&](const Share& share) HWY_ATTR {
    const int64_t first = 64 * share.first;
    quantize_columns(from.from(0, first), rows, std::min(columns, 64 * share.end) - first, {to.values + first, columns},
                     to.scales + first, sums == nullptr ? nullptr : sums + first);
  });
}

// What op::Pack makes of a matrix that reads counts.
ByteMatrix packed_for_counts(const Context& context, const Tensor& packed, int64_t inputs, int64_t outputs) {
  BumpAllocator allocator(context.data<std::byte>(packed));
  return {allocator, inputs, outputs};
}

void run(const Context& context, const op::Quantize& op) {
  context.split(op.from.rows, op.from.size(), [&](const Share& share) HWY_ATTR {
    quantize_rows(context.rows(op.from).from(share.first), share.end - share.first, op.from.columns,
                  context.rows<int8_t>(op.values)[share.first], context.data(op.scales) + share.first);
  });
}
