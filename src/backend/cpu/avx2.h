#pragma once

// For code in AVX2's own instructions, in files that are compiled for any processor.

#include <immintrin.h>

#define SPIKEFIT_AVX2 __attribute__((target("avx2,fma")))
#define SPIKEFIT_AVX2_INLINE __attribute__((target("avx2,fma"), always_inline)) inline
#define SPIKEFIT_UNROLL _Pragma("GCC unroll 16")

namespace spikefit::cpu {

SPIKEFIT_AVX2_INLINE void transpose_eight(__m256 (&square)[8]) {
  __m256 pairs[8], fours[8];
  SPIKEFIT_UNROLL for (int v = 0; v < 8; v += 2) {
    pairs[v] = _mm256_unpacklo_ps(square[v], square[v + 1]);
    pairs[v + 1] = _mm256_unpackhi_ps(square[v], square[v + 1]);
  }
  SPIKEFIT_UNROLL for (int v = 0; v < 8; v += 2) {
    const int from = v / 4 * 4 + v / 2 % 2;
    fours[v] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
    fours[v + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xee);
  }
  SPIKEFIT_UNROLL for (int v = 0; v < 4; ++v) {
    square[v] = _mm256_permute2f128_ps(fours[v], fours[v + 4], 0x20);
    square[v + 4] = _mm256_permute2f128_ps(fours[v], fours[v + 4], 0x31);
  }
}

}  // namespace spikefit::cpu
