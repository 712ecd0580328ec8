#pragma once

// Rounds one run of one side of a product, and lays it out for integer_products.cpp, which alone includes this.

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "backend/cpu/avx2.h"
#include "backend/cpu/dither.h"
#include "backend/cpu/integer_products.h"

namespace spikefit::cpu::integers {

inline constexpr int64_t kLanes = 8;
inline constexpr int64_t kMostLines = 256;

// A word holds two shorts or four bytes that follow each other along one line. A group is one word of every line.
struct alignas(64) PackedRun {
  static constexpr int64_t kPitch = kMostLines + 16;  // An odd number of cache lines spreads over the cache's sets.

  int32_t* group(int64_t number) { return words + number * kPitch; }
  const int32_t* group(int64_t number) const { return words + number * kPitch; }

  int32_t words[kRunDepth / 2 * kPitch];  // One group after another or, if packed `ByLine`, one line after another.
  float scales[kPitch];
  int32_t starts[kPitch];  // What a line's two sums start from.
};

// Some lines of one side, for one run. One of the two strides is 1.
template <typename Source>
struct Lines {
  const Source* data;
  int64_t count, depth, line_stride, depth_stride;
};

// What a side's numbers become.
enum class Number {
  signed_short,
  signed_byte,
  raised_byte,    // Signed, with 128 added.
  dithered_byte,  // Not negative.
};

constexpr int64_t per_word(Number number) { return number == Number::signed_short ? 2 : 4; }

SPIKEFIT_AVX2_INLINE __m256i load_words(const int32_t* from) {
  return _mm256_load_si256(reinterpret_cast<const __m256i*>(from));
}

SPIKEFIT_AVX2_INLINE void store_words(__m256i words, int32_t* to) {
  _mm256_store_si256(reinterpret_cast<__m256i*>(to), words);
}

SPIKEFIT_AVX2_INLINE __m256i first_lanes(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// `left` is how many numbers there are from this one on. Lanes past them read as zero.
SPIKEFIT_AVX2_INLINE __m256 load(const float* from, int64_t left) {
  return left >= kLanes ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, first_lanes(left));
}

SPIKEFIT_AVX2_INLINE __m256i load(const int8_t* from, int64_t left) {
  int64_t bytes = 0;
  if (left >= kLanes) {
    std::memcpy(&bytes, from, kLanes);
  } else if (left > 0) {
    std::memcpy(&bytes, from, left);
  }
  return _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(bytes));
}

// Stands for the rows past a matrix's end.
template <typename Source>
inline constexpr std::array<Source, kMostLines> kZeros{};

SPIKEFIT_AVX2_INLINE __m256 magnitude(__m256 value) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), value); }

// Stores the scales of eight lines, and returns their inverses. A line with a NaN gets a scale of NaN.
SPIKEFIT_AVX2_INLINE __m256 find_scales(__m256 largest, const __m256 (&squares)[2], LineLimits limits, float* scales) {
  // A number whose square is too small for a float is missing from the norm, and this makes it round to zero.
  constexpr float kLeastScale = 1e-18F;
  const __m256 norm = _mm256_sqrt_ps(_mm256_max_ps(squares[0], squares[1]));
  const __m256 least = _mm256_fmadd_ps(squares[0] + squares[1], _mm256_setzero_ps(), _mm256_set1_ps(kLeastScale));
  const __m256 scale = _mm256_max_ps(largest * (1 / limits.largest), norm * (1 / limits.norm)) + least;
  _mm256_store_ps(scales, scale);
  return 1 / scale;
}

// The nearest whole numbers to a vector of a side. `place` is the sum of its first number's line and depth.
template <Number Kind, typename Source>
SPIKEFIT_AVX2_INLINE __m256i whole(const Source* from, int64_t left, __m256 inverse, int64_t place) {
  if constexpr (std::is_same_v<Source, int8_t>) {
    return load(from, left);
  } else if constexpr (Kind == Number::dithered_byte) {
    return _mm256_cvtps_epi32(_mm256_fmadd_ps(load(from, left), inverse, _mm256_loadu_ps(kDither.data() + place)));
  } else {
    return _mm256_cvtps_epi32(load(from, left) * inverse);
  }
}

// Each half of the result has that half of the first vector, then of the second, and so on.
template <Number Kind>
SPIKEFIT_AVX2_INLINE __m256i narrow(const __m256i (&wide)[per_word(Kind)]) {
  const __m256i first = _mm256_packs_epi32(wide[0], wide[1]);
  if constexpr (Kind == Number::signed_short) {
    return first;
  } else {
    const __m256i second = _mm256_packs_epi32(wide[2], wide[3]);
    if constexpr (Kind == Number::dithered_byte) return _mm256_packus_epi16(first, second);
    const __m256i bytes = _mm256_packs_epi16(first, second);
    return Kind == Number::raised_byte ? bytes ^ _mm256_set1_epi8(-128) : bytes;
  }
}

// For lines that lie along memory. They are taken eight at a time, and their words transposed.
template <Number Kind, bool ByLine, bool WholeRun, typename Source>
SPIKEFIT_AVX2 void pack_along(const Lines<Source> lines, LineLimits limits, PackedRun& to, int64_t offset) {
  constexpr int64_t kPerWord = per_word(Kind), kAhead = 2 * kLanes;
  const int64_t depth = WholeRun ? kRunDepth : lines.depth;
  for (int64_t first = 0; first < lines.count; first += kLanes) {
    const Source* rows[kLanes];
    for (int64_t v = 0; v < kLanes; ++v) {
      rows[v] = first + v < lines.count ? lines.data + (first + v) * lines.line_stride : kZeros<Source>.data();
    }
    alignas(32) float inverses[kLanes] = {};
    if constexpr (std::is_same_v<Source, float>) {
      __m256 largest[kLanes], squares[kLanes];
      for (int64_t v = 0; v < kLanes; ++v) {
        __m256 most[2] = {}, sums[2] = {};
        for (int64_t k = 0; k < depth; k += 2 * kLanes) {
          SPIKEFIT_UNROLL for (int64_t half = 0; half < 2; ++half) {
            const __m256 value = load(rows[v] + k + half * kLanes, WholeRun ? kLanes : depth - k - half * kLanes);
            if constexpr (kPerWord == 4) most[half] = _mm256_max_ps(most[half], magnitude(value));
            sums[half] = _mm256_fmadd_ps(value, value, sums[half]);
          }
        }
        largest[v] = _mm256_max_ps(most[0], most[1]);
        squares[v] = sums[0] + sums[1];
      }
      transpose_eight(largest);
      transpose_eight(squares);
      __m256 most = {}, halves[2] = {};
      SPIKEFIT_UNROLL for (int64_t v = 0; v < kLanes; ++v) {
        most = _mm256_max_ps(most, largest[v]);
        halves[v / (kPerWord / 2) % 2] += squares[v];
      }
      _mm256_store_ps(inverses, find_scales(most, halves, limits, to.scales + offset + first));
    }
    for (int64_t start = 0; start < depth; start += kPerWord * kLanes) {
      __m256 square[kLanes];
      SPIKEFIT_UNROLL for (int64_t v = 0; v < kLanes; ++v) {
        __m256i wide[kPerWord];
        SPIKEFIT_UNROLL for (int64_t part = 0; part < kPerWord; ++part) {
          const int64_t k = start + part * kLanes;
          if (part % 2 == 0) __builtin_prefetch(rows[v] + kAhead * lines.line_stride + k);
          wide[part] =
              whole<Kind>(rows[v] + k, WholeRun ? kLanes : depth - k, _mm256_set1_ps(inverses[v]), first + v + k);
        }
        square[v] = _mm256_castsi256_ps(narrow<Kind>(wide));
      }
      if constexpr (ByLine) {
        const __m256i order =
            kPerWord == 2 ? _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7) : _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
        SPIKEFIT_UNROLL for (int64_t v = 0; v < kLanes; ++v) {
          store_words(_mm256_castps_si256(_mm256_permutevar8x32_ps(square[v], order)),
                      to.words + ((offset + first + v) * kRunDepth + start) / kPerWord);
        }
        continue;
      }
      transpose_eight(square);
      // narrow() left the words in this order.
      constexpr int kGroups[2][kLanes] = {{0, 1, 4, 5, 2, 3, 6, 7}, {0, 2, 4, 6, 1, 3, 5, 7}};
      SPIKEFIT_UNROLL for (int64_t v = 0; v < kLanes; ++v) {
        store_words(_mm256_castps_si256(square[v]),
                    to.group(start / kPerWord + kGroups[kPerWord / 4][v]) + offset + first);
      }
    }
  }
}

// For lines that lie across memory, so that a lane is a line.
template <Number Kind, bool WholeVectors, typename Source>
SPIKEFIT_AVX2 void pack_across(const Lines<Source> lines, LineLimits limits, PackedRun& to, int64_t offset) {
  constexpr int64_t kPerWord = per_word(Kind), kTogether = 8, kVectors = kMostLines / kLanes;
  const int64_t vectors = divide_up(lines.count, kLanes);
  const auto row = [&](int64_t k) {
    return k < lines.depth ? lines.data + k * lines.depth_stride : kZeros<Source>.data();
  };
  __m256 inverses[kVectors] = {};
  if constexpr (std::is_same_v<Source, float>) {
    __m256 largest[kVectors] = {}, squares[kVectors][2] = {};
    for (int64_t first = 0; first < lines.depth; first += kTogether) {
      const float* rows[kTogether];
      SPIKEFIT_UNROLL for (int64_t k = 0; k < kTogether; ++k) rows[k] = row(first + k);
      for (int64_t v = 0; v < vectors; ++v) {
        __m256 most = largest[v], sums[2] = {squares[v][0], squares[v][1]};
        SPIKEFIT_UNROLL for (int64_t k = 0; k < kTogether; ++k) {
          const __m256 value = load(rows[k] + v * kLanes, WholeVectors ? kLanes : lines.count - v * kLanes);
          if constexpr (kPerWord == 4) most = _mm256_max_ps(most, magnitude(value));
          sums[k / (kPerWord / 2) % 2] = _mm256_fmadd_ps(value, value, sums[k / (kPerWord / 2) % 2]);
        }
        largest[v] = most;
        squares[v][0] = sums[0];
        squares[v][1] = sums[1];
      }
    }
    for (int64_t v = 0; v < vectors; ++v) {
      inverses[v] = find_scales(largest[v], squares[v], limits, to.scales + offset + v * kLanes);
    }
  }
  const __m256i by_line =
      _mm256_broadcastsi128_si256(kPerWord == 2 ? _mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15)
                                                : _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  for (int64_t first = 0; first < lines.depth; first += kPerWord) {
    const Source* rows[kPerWord];
    SPIKEFIT_UNROLL for (int64_t k = 0; k < kPerWord; ++k) rows[k] = row(first + k);
    for (int64_t line = 0; line < lines.count; line += kLanes) {
      __m256i wide[kPerWord];
      SPIKEFIT_UNROLL for (int64_t k = 0; k < kPerWord; ++k) {
        wide[k] = whole<Kind>(rows[k] + line, WholeVectors ? kLanes : lines.count - line, inverses[line / kLanes],
                              line + first + k);
      }
      store_words(_mm256_shuffle_epi8(narrow<Kind>(wide), by_line), to.group(first / kPerWord) + offset + line);
    }
  }
}

// Writes the lines from line `offset` of the run on, and zeros up to a whole vector of them. Bytes are taken as they
// are, with a scale of 1. Only lines that lie along memory can be packed `ByLine`.
template <Number Kind, bool ByLine, typename Source>
void pack(const Lines<Source>& lines, LineLimits limits, PackedRun& to, int64_t offset) {
  if constexpr (std::is_same_v<Source, int8_t>) std::fill_n(to.scales + offset, lines.count, 1);
  if (lines.depth_stride == 1) {
    (lines.depth == kRunDepth ? pack_along<Kind, ByLine, true, Source>
                              : pack_along<Kind, ByLine, false, Source>)(lines, limits, to, offset);
  } else {
    (lines.count % kLanes == 0 ? pack_across<Kind, true, Source> : pack_across<Kind, false, Source>)(lines, limits, to,
                                                                                                     offset);
  }
}

}  // namespace spikefit::cpu::integers
