#pragma once

// Matrix products by a warpgroup, which is four warps in a run. They take 64 rows, 16 to a warp, and read their right
// factor from shared memory while the threads go on. Only cards of capability 9.0 have them. The instructions and the
// descriptor's fields are those of NVIDIA's PTX manual, under "wgmma".
//
// A factor in shared memory is made of panels, whose rows are 128 bytes. A panel starts at a multiple of 1,024 bytes,
// and is swizzled: piece p, of 16 bytes, of row r lies in place p ^ (r % 8).

#include <cstdint>

#include "backend/cuda/view.h"

namespace spikefit::cuda::hopper {

inline constexpr int kWarpgroup = 128;
inline constexpr int kPanelRowBytes = 128;

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// `next_panel` is the distance in bytes to the panel beside this one. It is read only for a transposed factor, which
// is one whose rows run across the sum.
__device__ inline uint64_t describe_factor(uint32_t address, uint32_t next_panel = 16) {
  constexpr uint64_t kSwizzled = uint64_t{1} << 62, kNextEightRows = uint64_t{8 * kPanelRowBytes / 16} << 32;
  return kSwizzled | kNextEightRows | (next_panel / 16 << 16) | (address & 0x3ffff) / 16;
}

// Each thread that wrote a factor calls this before it tells other threads.
__device__ inline void publish_factor() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Products come between these two.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void await_products() {
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
}

// Keeps the compiler from moving a use of these registers across this point, since a product writes them later than
// it seems to.
template <int Count>
__device__ inline void pin(float (&sums)[Count]) {
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

template <int Count>
__device__ inline void pin(int32_t (&sums)[Count]) {
  for (int32_t& sum : sums) asm volatile("" : "+r"(sum)::"memory");
}

#define SPIKEFIT_4(kind, at) kind(sums[at]), kind(sums[at + 1]), kind(sums[at + 2]), kind(sums[at + 3])
#define SPIKEFIT_16(kind, at) \
  SPIKEFIT_4(kind, at), SPIKEFIT_4(kind, at + 4), SPIKEFIT_4(kind, at + 8), SPIKEFIT_4(kind, at + 12)
#define SPIKEFIT_32(kind, at) SPIKEFIT_16(kind, at), SPIKEFIT_16(kind, at + 16)
#define SPIKEFIT_64(kind) SPIKEFIT_32(kind, 0), SPIKEFIT_32(kind, 32)
#define SPIKEFIT_32_SUMS                                                                                      \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22," \
  " %23, %24, %25, %26, %27, %28, %29, %30, %31}"
#define SPIKEFIT_64_SUMS                                                                                      \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22," \
  " %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43," \
  " %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}"

// In each of these, sums = left · right, or += where `add`. Lane 4g + t of a warp holds in sums[4n + i] that warp's row
// g + 8 (i / 2), column 8n + 2t + i % 2.

// 64 × 32 by 32 × 128 bytes. The rows of both factors run along the sum.
__device__ inline void multiply(int32_t* sums, uint64_t left, uint64_t right, bool add) {
  asm volatile(
      "{ .reg .pred add; setp.ne.b32 add, %66, 0; wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 " SPIKEFIT_64_SUMS
      ", %64, %65, add; }"
      : SPIKEFIT_64("+r")
      : "l"(left), "l"(right), "r"(int{add}));
}

// 64 × 16 by 16 × 128 in bf16. Both factors are transposed.
__device__ inline void multiply(float* sums, uint64_t left, uint64_t right, bool add) {
  asm volatile(
      "{ .reg .pred add; setp.ne.b32 add, %66, 0; "
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 " SPIKEFIT_64_SUMS ", %64, %65, add, 1, 1, 1, 1; }"
      : SPIKEFIT_64("+f")
      : "l"(left), "l"(right), "r"(int{add}));
}

// sums = left · rightᵀ, for two panels of 64 rows of bf16.
__device__ inline void multiply_panels(float (&by_octet)[8][4], const void* left, const void* right) {
  auto& sums = reinterpret_cast<float (&)[32]>(by_octet);
  const uint64_t first = describe_factor(shared_address(left)), second = describe_factor(shared_address(right));
  begin_products();
#pragma unroll
  for (int step = 0; step < 4; ++step) {
    asm volatile(
        "{ .reg .pred add; setp.ne.b32 add, %34, 0; "
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 " SPIKEFIT_32_SUMS ", %32, %33, add, 1, 1, 0, 0; }"
        : SPIKEFIT_32("+f", 0)
        : "l"(first + 2 * step), "l"(second + 2 * step), "r"(step));
  }
  await_products();
  pin(sums);
}

// sums += left · right, where `left` is in registers as multiply_add() takes it, and `right` is such a panel. Use
// `left` only once: nvcc 13.0 gives its registers to other values, even if a loop comes back for it.
__device__ inline void add_panel_product(float (&by_octet)[8][4], const uint32_t (&left)[4][4], const void* right) {
  auto& sums = reinterpret_cast<float (&)[32]>(by_octet);
  const uint64_t second = describe_factor(shared_address(right));
  pin(sums);
  begin_products();
#pragma unroll
  for (int step = 0; step < 4; ++step) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 " SPIKEFIT_32_SUMS
                 ", {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
                 : SPIKEFIT_32("+f", 0)
                 : "r"(left[step][0]), "r"(left[step][1]), "r"(left[step][2]), "r"(left[step][3]),
                   "l"(second + step * kPanelRowBytes));
  }
  await_products();
  pin(sums);
}

#undef SPIKEFIT_4
#undef SPIKEFIT_16
#undef SPIKEFIT_32
#undef SPIKEFIT_64
#undef SPIKEFIT_32_SUMS
#undef SPIKEFIT_64_SUMS

}  // namespace spikefit::cuda::hopper
