#include "backend/cpu/integer_products.h"

#include "backend/cpu/integer_packing.h"
#include "backend/layout/cpu.h"

namespace spikefit::cpu {
namespace {

using namespace integers;

// A block of `c` is summed in registers.
constexpr int64_t kHeight = 6, kVectors = 2, kWidth = kVectors * kLanes;

struct Workspace {
  PackedRun a, b;
};
static_assert(sizeof(Workspace) <= kLibraryBytes);

// Some groups of a run, and the part of `c` that they make.
struct Target {
  int64_t rows, columns, first_group, end_group;
  float* c;
  int64_t stride;
  bool accumulate;
};

// sum += the products of a and b, in pairs. From intrinsics, GCC makes a loop that also copies most of its sums.
template <bool Shorts>
SPIKEFIT_AVX2_INLINE void multiply_add(__m256i a, __m256i b, __m256i& sum) {
  __m256i pairs;
  if constexpr (Shorts) {
    asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sum), "=x"(pairs) : "x"(a), "x"(b));
  } else {
    asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+x"(sum), "=x"(pairs) : "x"(a), "x"(b));
  }
}

template <Number Left, bool Whole>
SPIKEFIT_AVX2_INLINE void multiply_block(const Workspace& packed, const Target& to, int64_t row, int64_t column) {
  constexpr bool kShorts = Left == Number::signed_short;
  __m256i sums[kHeight][kVectors];
  SPIKEFIT_UNROLL for (int64_t r = 0; r < kHeight; ++r) {
    __builtin_prefetch(to.c + (row + kHeight + r) * to.stride + column, 0, 2);
    SPIKEFIT_UNROLL for (int64_t v = 0; v < kVectors; ++v) {
      sums[r][v] = Left == Number::raised_byte ? load_words(packed.b.starts + column + v * kLanes) : __m256i{};
    }
  }
  const int32_t *a = packed.a.words[to.first_group] + row, *b = packed.b.words[to.first_group] + column;
  const int32_t* end = b + (to.end_group - to.first_group) * PackedRun::kPitch;
  do {
    __m256i right[kVectors];
    SPIKEFIT_UNROLL for (int64_t v = 0; v < kVectors; ++v) right[v] = load_words(b + v * kLanes);
    SPIKEFIT_UNROLL for (int64_t r = 0; r < kHeight; ++r) {
      const __m256i left = _mm256_set1_epi32(a[r]);
      SPIKEFIT_UNROLL for (int64_t v = 0; v < kVectors; ++v) multiply_add<kShorts>(left, right[v], sums[r][v]);
    }
    a += PackedRun::kPitch;
    b += PackedRun::kPitch;
  } while (b != end);
  float* c = to.c + row * to.stride + column;
  const int64_t stride = to.stride;
  const bool accumulate = to.accumulate;
  SPIKEFIT_UNROLL for (int64_t r = 0; r < kHeight; ++r, c += stride) {
    if (!Whole && row + r >= to.rows) break;
    const __m256 row_scale = _mm256_set1_ps(packed.a.scales[row + r]);
    SPIKEFIT_UNROLL for (int64_t v = 0; v < kVectors; ++v) {
      const int64_t left = Whole ? kLanes : to.columns - column - v * kLanes;
      const __m256i sum = kShorts ? sums[r][v] : _mm256_madd_epi16(sums[r][v], _mm256_set1_epi16(1));
      const __m256 scaled = _mm256_cvtepi32_ps(sum) * _mm256_load_ps(packed.b.scales + column + v * kLanes);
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

template <Number Left>
SPIKEFIT_AVX2 __attribute__((noinline)) void multiply_edge(const Workspace& packed, const Target& to, int64_t row,
                                                           int64_t column) {
  multiply_block<Left, false>(packed, to, row, column);
}

template <Number Left>
SPIKEFIT_AVX2 void multiply_packed(const Workspace& packed, const Target to) {
  for (int64_t row = 0; row < to.rows; row += kHeight) {
    int64_t column = 0;
    for (; row + kHeight <= to.rows && column + kWidth <= to.columns; column += kWidth) {
      multiply_block<Left, true>(packed, to, row, column);
    }
    for (; column < to.columns; column += kWidth) multiply_edge<Left>(packed, to, row, column);
  }
}

// Starts each sum at minus what the 128 in a raised byte will add. It may wrap around on the way, but ends in range.
SPIKEFIT_AVX2 void find_starts(PackedRun& b, int64_t columns, int64_t groups) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    __m256i start = {};
    for (int64_t group = 0; group < groups; ++group) {
      start =
          _mm256_sub_epi16(start, _mm256_maddubs_epi16(_mm256_set1_epi8(-128), load_words(b.words[group] + column)));
    }
    store_words(start, b.starts + column);
  }
}

// How many groups of these counts, times any bytes, can be summed in 16 bits.
SPIKEFIT_AVX2 int64_t groups_that_fit(const PackedRun& a, int64_t rows, int64_t groups) {
  __m256i largest = _mm256_set1_epi8(1);
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t row = 0; row < rows; row += kLanes)
      largest = _mm256_max_epu8(largest, load_words(a.words[group] + row));
  }
  std::array<uint8_t, sizeof largest> counts{};
  std::memcpy(counts.data(), &largest, sizeof largest);
  return INT16_MAX / (2 * INT8_MAX * std::ranges::max(counts));
}

template <Number Left, typename Source>
void multiply_runs(const ProductShape& shape, const Source* a, const Source* b, float* c, Workspace& packed) {
  constexpr Number kRight = Left == Number::signed_short ? Left : Number::signed_byte;
  constexpr int64_t kColumns = 32 * per_word(Left);  // A run of these takes half of the first-level cache.
  const RunLimits limits = limits_of(shape.rounding);
  for (int64_t row = 0; row < shape.m; row += kMostLines) {
    const int64_t rows = std::min(kMostLines, shape.m - row);
    for (int64_t k = 0; k < shape.k; k += kRunDepth) {
      const int64_t depth = std::min(kRunDepth, shape.k - k), groups = divide_up(depth, per_word(Left));
      pack<Left, Source>({a + row * shape.a.row + k * shape.a.column, rows, depth, shape.a.row, shape.a.column},
                         limits.a, packed.a);
      const int64_t together = std::is_same_v<Source, float> ? groups : groups_that_fit(packed.a, rows, groups);
      for (int64_t column = 0; column < shape.n; column += kColumns) {
        const int64_t columns = std::min(kColumns, shape.n - column);
        pack<kRight, Source>(
            {b + column * shape.b.column + k * shape.b.row, columns, depth, shape.b.column, shape.b.row}, limits.b,
            packed.b);
        if (Left == Number::raised_byte) find_starts(packed.b, columns, groups);
        for (int64_t group = 0; group < groups; group += together) {
          multiply_packed<Left>(
              packed, {rows, columns, group, std::min(groups, group + together), c + row * shape.c.row + column,
                       shape.c.row, shape.accumulate || k + group > 0});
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

void multiply_integers(const ProductShape& shape, const void* a, const void* b, float* c, std::byte* workspace) {
  Workspace& packed = *reinterpret_cast<Workspace*>(workspace);
  if (shape.input == DType::i8) {
    return multiply_runs<Number::signed_byte>(shape, static_cast<const int8_t*>(a), static_cast<const int8_t*>(b), c,
                                              packed);
  }
  const auto multiply = shape.rounding == Rounding::bytes    ? multiply_runs<Number::raised_byte, float>
                        : shape.rounding == Rounding::shares ? multiply_runs<Number::dithered_byte, float>
                                                             : multiply_runs<Number::signed_short, float>;
  multiply(shape, static_cast<const float*>(a), static_cast<const float*>(b), c, packed);
}

}  // namespace spikefit::cpu
