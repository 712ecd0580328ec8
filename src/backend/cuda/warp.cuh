#pragma once

// All that the kernels ask of the hardware. The tests have a host version of this header.
// Every lane of a warp makes each warp call together.

#include <cstdint>

#include "backend/cuda/view.h"

namespace spikefit::cuda {

__device__ inline void sync_block() { __syncthreads(); }
__device__ inline void sync_warp() { __syncwarp(); }

// The block's dynamic shared memory.
__device__ inline void* block_memory() {
  extern __shared__ __align__(16) unsigned char memory[];
  return memory;
}

// The value of the lane whose number differs from this one's by the bits of `mask`.
__device__ inline float shuffle_xor(float value, int mask) { return __shfl_xor_sync(~0U, value, mask); }
// Bit n is lane n's vote.
__device__ inline uint32_t ballot(bool vote) { return __ballot_sync(~0U, vote); }
__device__ inline int count_bits(uint32_t bits) { return __popc(bits); }
__device__ inline void atomic_add(unsigned long long* sum, unsigned long long value) { atomicAdd(sum, value); }

// This is one instruction, and gives 0 for a result below 2^-126. exp2f() takes four, to keep such results.
__device__ inline float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

// Reads four 8 × 8 matrices of 16-bit numbers from shared memory. Lane 8m + r gives the address of row r of matrix m,
// aligned to 16 bytes. Lane 4g + t gets columns 2t and 2t + 1 of row g of each matrix, or of its transpose.
template <bool Transposed>
__device__ inline void load_matrices(uint32_t (&to)[4], const uint16_t* row) {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(row));
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  }
}

// c (16 × 8) += a (16 × 16) · b (16 × 8), on tensor cores. Lane 4g + t holds, with each register's low half first:
//   a[i]     row g + 8 (i % 2), columns 2t + 8 (i / 2) and the next
//   b0, b1   column g, rows 2t and the next; the same 8 rows down
//   c[i]     row g + 8 (i / 2), column 2t + i % 2
template <Format Half>
__device__ inline void multiply_add(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
#define SPIKEFIT_MMA(types)                                                           \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." types                         \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (Half == Format::bf16) {
    SPIKEFIT_MMA("bf16.bf16");
  } else {
    SPIKEFIT_MMA("f16.f16");
  }
#else
#define SPIKEFIT_MMA(upper, lower, b)                                                       \
  asm volatile(                                                                             \
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, " \
      "{%0, %1, %2, %3};"                                                                   \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                      \
      : "r"(upper), "r"(lower), "r"(b))
  if constexpr (Half == Format::bf16) {
    __trap();  // Such a card is never given bf16.
  } else {
    SPIKEFIT_MMA(a[0], a[1], b0);
    SPIKEFIT_MMA(a[2], a[3], b1);
  }
#endif
#undef SPIKEFIT_MMA
}

}  // namespace spikefit::cuda
