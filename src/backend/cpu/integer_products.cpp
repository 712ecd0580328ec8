#include "backend/cpu/integer_products.h"

#include <utility>

#include "backend/cpu/integer_packing.h"
#include "backend/layout/cpu.h"

namespace spikefit::cpu {
namespace {

using namespace integers;

// A block of `c` is summed in registers.
constexpr int64_t kHeight = 6, kVectors = 2, kWidth = kVectors * kLanes;

struct Workspace {
  static constexpr int64_t kKeptRuns = kLibraryBytes / sizeof(PackedRun) - 2;

  PackedRun a, b;
  PackedRun kept[kKeptRuns];  // The first runs of the side that is kept.
};

// The two sides of a run. `b` starts at its line `first_line`.
struct Sides {
  const PackedRun &a, &b;
  int64_t first_line;
};

// Some groups of a run, and the part of `c` that they make.
struct Target {
  int64_t rows, columns, first_group, end_group;
  float* c;
  int64_t stride;
  bool accumulate;
};

// What is to be packed next. Multiplying leaves the memory idle, so each block prefetches one row of it.
class Ahead {
 public:
  template <typename Source>
  void add(const Lines<Source>& lines) {
    const bool along = lines.depth_stride == 1;
    constexpr auto kSize = static_cast<int64_t>(sizeof(Source));
    if (now_.rows > 0) waiting_ = now_;
    now_ = {reinterpret_cast<const char*>(lines.data), along ? lines.count : lines.depth,
            kSize * (along ? lines.depth : lines.count), kSize * (along ? lines.line_stride : lines.depth_stride)};
  }

  void fetch_row() {
    if (now_.rows == 0) {
      if (waiting_.rows == 0) return;
      now_ = std::exchange(waiting_, {});
    }
    for (int64_t at = 0; at < now_.bytes; at += 64) __builtin_prefetch(now_.row + at, 0, 2);
    now_.row += now_.stride;
    --now_.rows;
  }

 private:
  struct Rows {
    const char* row;
    int64_t rows, bytes, stride;
  };

  Rows now_{}, waiting_{};
};

// sums += the products of `a` and each vector of `b`, in pairs. From intrinsics, GCC makes a loop that also copies most
// of its sums.
template <bool Shorts>
SPIKEFIT_AVX2_INLINE void multiply_add(__m256i a, const __m256i (&b)[kVectors], __m256i (&sums)[kVectors]) {
  __m256i pairs;
  if constexpr (Shorts) {  // NOLINT(bugprone-branch-clone): it does not compare the instructions.
    asm volatile("vpmaddwd %4, %2, %3; vpaddd %3, %0, %0; vpmaddwd %5, %2, %2; vpaddd %2, %1, %1"
                 : "+x"(sums[0]), "+x"(sums[1]), "+x"(a), "=&x"(pairs)
                 : "x"(b[0]), "x"(b[1]));
  } else {
    asm volatile("vpmaddubsw %4, %2, %3; vpaddw %3, %0, %0; vpmaddubsw %5, %2, %2; vpaddw %2, %1, %1"
                 : "+x"(sums[0]), "+x"(sums[1]), "+x"(a), "=&x"(pairs)
                 : "x"(b[0]), "x"(b[1]));
  }
}

template <Number Left, bool ByLine, int64_t Height, bool Whole>
SPIKEFIT_AVX2_INLINE void multiply_block(const Sides packed, const Target& to, int64_t row, int64_t column) {
  constexpr bool kShorts = Left == Number::signed_short;
  const int64_t line = packed.first_line + column;
  __m256i sums[Height][kVectors];
  SPIKEFIT_UNROLL for (int64_t r = 0; r < Height; ++r) {
    __builtin_prefetch(to.c + (row + Height + r) * to.stride + column, 0, 2);
    SPIKEFIT_UNROLL for (int64_t v = 0; v < kVectors; ++v) {
      sums[r][v] = Left == Number::raised_byte ? load_words(packed.b.starts + line + v * kLanes) : __m256i{};
    }
  }
  constexpr int64_t kNextRow = ByLine ? kRunDepth / per_word(Left) : 1, kNextGroup = ByLine ? 1 : PackedRun::kPitch;
  const int32_t* a = packed.a.words + to.first_group * kNextGroup + row * kNextRow;
  const int32_t* b = packed.b.group(to.first_group) + line;
  const int32_t* end = b + (to.end_group - to.first_group) * PackedRun::kPitch;
  do {
    __m256i right[kVectors];
    SPIKEFIT_UNROLL for (int64_t v = 0; v < kVectors; ++v) right[v] = load_words(b + v * kLanes);
    SPIKEFIT_UNROLL for (int64_t r = 0; r < Height; ++r) {
      multiply_add<kShorts>(_mm256_set1_epi32(a[r * kNextRow]), right, sums[r]);
    }
    a += kNextGroup;
    b += PackedRun::kPitch;
  } while (b != end);
  float* c = to.c + row * to.stride + column;
  const int64_t stride = to.stride;
  const bool accumulate = to.accumulate;
  SPIKEFIT_UNROLL for (int64_t r = 0; r < Height; ++r, c += stride) {
    const __m256 row_scale = _mm256_set1_ps(packed.a.scales[row + r]);
    SPIKEFIT_UNROLL for (int64_t v = 0; v < kVectors; ++v) {
      const int64_t left = Whole ? kLanes : to.columns - column - v * kLanes;
      const __m256i sum = kShorts ? sums[r][v] : _mm256_madd_epi16(sums[r][v], _mm256_set1_epi16(1));
      const __m256 scaled = _mm256_cvtepi32_ps(sum) * _mm256_load_ps(packed.b.scales + line + v * kLanes);
      const __m256 value =
          accumulate ? _mm256_fmadd_ps(scaled, row_scale, load(c + v * kLanes, left)) : scaled * row_scale;
      if (left >= kLanes) {
        _mm256_storeu_ps(c + v * kLanes, value);
      } else if (left > 0) {
        alignas(32) float last[kLanes];
        _mm256_store_ps(last, value);
        std::copy_n(last, left, c + v * kLanes);
      }
    }
  }
}

// Takes the rows from `row` on, `Height` at a time, and returns the first that is left.
template <Number Left, bool ByLine, int64_t Height>
SPIKEFIT_AVX2 int64_t multiply_rows(const Sides packed, const Target to, int64_t row, Ahead& ahead) {
  for (; row + Height <= to.rows; row += Height) {
    int64_t column = 0;
    for (; column + kWidth <= to.columns; column += kWidth) {
      ahead.fetch_row();
      multiply_block<Left, ByLine, Height, true>(packed, to, row, column);
    }
    if (column < to.columns) multiply_block<Left, ByLine, Height, false>(packed, to, row, column);
  }
  return row;
}

template <Number Left, bool ByLine>
void multiply_packed(const Sides& packed, const Target& to, Ahead& ahead) {
  int64_t row = multiply_rows<Left, ByLine, kHeight>(packed, to, 0, ahead);
  row = multiply_rows<Left, ByLine, 2>(packed, to, row, ahead);
  multiply_rows<Left, ByLine, 1>(packed, to, row, ahead);
}

// Starts each sum at minus what the 128 in a raised byte will add. It may wrap around on the way, but ends in range.
SPIKEFIT_AVX2 void find_starts(PackedRun& b, int64_t first, int64_t columns, int64_t groups) {
  for (int64_t column = first; column < first + columns; column += kLanes) {
    __m256i start = {};
    for (int64_t group = 0; group < groups; ++group) {
      start =
          _mm256_sub_epi16(start, _mm256_maddubs_epi16(_mm256_set1_epi8(-128), load_words(b.group(group) + column)));
    }
    store_words(start, b.starts + column);
  }
}

// How many groups of these counts, times any bytes, can be summed in 16 bits.
SPIKEFIT_AVX2 int64_t groups_that_fit(const PackedRun& a, int64_t rows, int64_t groups) {
  __m256i largest = _mm256_set1_epi8(1);
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t row = 0; row < rows; row += kLanes)
      largest = _mm256_max_epu8(largest, load_words(a.group(group) + row));
  }
  std::array<uint8_t, sizeof largest> counts{};
  std::memcpy(counts.data(), &largest, sizeof largest);
  return INT16_MAX / (2 * INT8_MAX * std::ranges::max(counts));
}

template <Number Left, typename Source>
void multiply_runs(const ProductShape& shape, const Source* a, const Source* b, float* c, Workspace& packed,
                   Reuse reuse) {
  constexpr Number kRight = Left == Number::signed_short ? Left : Number::signed_byte;
  constexpr int64_t kColumns = 16 * per_word(Left);  // A run of these takes a quarter of the first-level cache.
  const RunLimits limits = limits_of(shape.rounding);
  const bool by_line = std::is_same_v<Source, float> && shape.a.column == 1;  // It saves a transpose.
  const auto keeps = [&](Side side, int64_t k) {
    return reuse.side == side && (side == Side::a ? shape.m : shape.n) <= kMostLines &&
           k / kRunDepth < Workspace::kKeptRuns;
  };
  const auto is_packed = [&](Side side, int64_t k) { return reuse.again && keeps(side, k); };
  for (int64_t row = 0; row < shape.m; row += kMostLines) {
    const int64_t rows = std::min(kMostLines, shape.m - row);
    const auto left = [&](int64_t k) {
      return Lines<Source>{a + row * shape.a.row + k * shape.a.column, rows, std::min(kRunDepth, shape.k - k),
                           shape.a.row, shape.a.column};
    };
    const auto right = [&](int64_t k, int64_t column) {
      return Lines<Source>{b + column * shape.b.column + k * shape.b.row, std::min(kColumns, shape.n - column),
                           std::min(kRunDepth, shape.k - k), shape.b.column, shape.b.row};
    };
    for (int64_t k = 0; k < shape.k; k += kRunDepth) {
      PackedRun& run_a = keeps(Side::a, k) ? packed.kept[k / kRunDepth] : packed.a;
      PackedRun& run_b = keeps(Side::b, k) ? packed.kept[k / kRunDepth] : packed.b;
      if (!is_packed(Side::a, k))
        (by_line ? pack<Left, true, Source> : pack<Left, false, Source>)(left(k), limits.a, run_a, 0);
      const int64_t groups = divide_up(left(k).depth, per_word(Left));
      const int64_t together = std::is_same_v<Source, float> ? groups : groups_that_fit(run_a, rows, groups);
      for (int64_t column = 0; column < shape.n; column += kColumns) {
        const int64_t columns = right(k, column).count, line = keeps(Side::b, k) ? column : 0;
        Ahead ahead;
        if (!is_packed(Side::b, k)) {
          pack<kRight, false>(right(k, column), limits.b, run_b, line);
          if (Left == Number::raised_byte) find_starts(run_b, line, columns, groups);
          if (column + columns < shape.n) ahead.add(right(k, column + columns));
        }
        if (const int64_t next = k + kRunDepth; column + columns == shape.n && next < shape.k) {
          if (!is_packed(Side::a, next)) ahead.add(left(next));
          if (!is_packed(Side::b, next)) ahead.add(right(next, 0));
        }
        for (int64_t group = 0; group < groups; group += together) {
          const Target to{rows,
                          columns,
                          group,
                          std::min(groups, group + together),
                          c + row * shape.c.row + column,
                          shape.c.row,
                          shape.accumulate || k + group > 0};
          (by_line ? multiply_packed<Left, true> : multiply_packed<Left, false>)({run_a, run_b, line}, to, ahead);
        }
      }
    }
  }
}

}  // namespace

bool takes_integers(const ProductShape& shape, Precision precision) {
  if (precision != Precision::mixed || !has_only_avx2()) return false;
  return shape.input == DType::i8 ? shape.unsigned_a && shape.m >= kLeastPackedRows : shape.rounding != Rounding::none;
}

void multiply_integers(const ProductShape& shape, const void* a, const void* b, float* c, std::byte* workspace,
                       Reuse reuse) {
  Workspace& packed = *reinterpret_cast<Workspace*>(workspace);
  if (shape.input == DType::i8) {
    return multiply_runs<Number::signed_byte>(shape, static_cast<const int8_t*>(a), static_cast<const int8_t*>(b), c,
                                              packed, reuse);
  }
  const auto multiply = shape.rounding == Rounding::bytes    ? multiply_runs<Number::raised_byte, float>
                        : shape.rounding == Rounding::shares ? multiply_runs<Number::dithered_byte, float>
                                                             : multiply_runs<Number::signed_short, float>;
  multiply(shape, static_cast<const float*>(a), static_cast<const float*>(b), c, packed, reuse);
}

}  // namespace spikefit::cpu
