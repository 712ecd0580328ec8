// The products inside one head of attention. They are too small, and too varied in shape, for a library call.

// c (m, n) = a (m, k) · b (k, n), or +=. n is a multiple of kMaxLanes. Each sum runs in the order of k.
struct SmallProduct {
  int64_t m, n, k;
  const float* a;
  Strides a_strides;
  Rows<float> b, c;
  bool accumulate;
};

template <int64_t Height, int64_t Vectors>
HWY_INLINE void multiply_registers(const SmallProduct& product, int64_t row, int64_t column) {
  const Rows<float> c = product.c.from(row, column);
  Lane sums[Height][Vectors];
  HWY_UNROLL(8) for (int64_t r = 0; r < Height; ++r) {
    HWY_UNROLL(4) for (int64_t v = 0; v < Vectors; ++v) {
      sums[r][v] = product.accumulate ? load(c[r] + v * kLanes) : splat(0);
    }
  }
  const float* a = product.a + row * product.a_strides.row;
  const float* b = product.b.data + column;
  for (int64_t k = 0; k < product.k; ++k, a += product.a_strides.column, b += product.b.stride) {
    HWY_UNROLL(8) for (int64_t r = 0; r < Height; ++r) {
      const Lane factor = splat(a[r * product.a_strides.row]);
      HWY_UNROLL(4) for (int64_t v = 0; v < Vectors; ++v) {
        sums[r][v] = hn::MulAdd(factor, load(b + v * kLanes), sums[r][v]);
      }
    }
  }
  HWY_UNROLL(8) for (int64_t r = 0; r < Height; ++r) {
    HWY_UNROLL(4) for (int64_t v = 0; v < Vectors; ++v) store(sums[r][v], c[r] + v * kLanes);
  }
}

// Takes the columns from `column` on, `Vectors` vectors at a time, and returns the first that is left.
template <int64_t Height, int64_t Vectors>
int64_t multiply_strips(const SmallProduct& product, int64_t column) {
  for (; column + Vectors * kLanes <= product.n; column += Vectors * kLanes) {
    int64_t row = 0;
    for (; row + Height <= product.m; row += Height) multiply_registers<Height, Vectors>(product, row, column);
    for (; row < product.m; ++row) multiply_registers<1, Vectors>(product, row, column);
  }
  return column;
}

void multiply(const SmallProduct& product) {
  if constexpr (kLanes == kMaxLanes) {  // There are 32 registers.
    multiply_strips<8, 1>(product, multiply_strips<8, 2>(product, multiply_strips<4, 4>(product, 0)));
  } else {
    multiply_strips<4, 2>(product, 0);
  }
}
