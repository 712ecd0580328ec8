#pragma once

// How the warps of a block hand data to each other on a card of capability 9.0: barriers in shared memory, and the
// engine that copies boxes of a matrix into it.

#include <cuda.h>

#include "backend/cuda/hopper/warpgroup.cuh"
#include "backend/cuda/launch.cuh"

namespace spikefit::cuda::hopper {

// A barrier goes through phases. One ends when it has had its arrivals, and the bytes that it was told to expect.
struct Barrier {
  uint64_t state;

  __device__ void start(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }

  // By a whole warp, which counts as one.
  __device__ void arrive() {
    sync_warp();
    if (lane() == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  // By one thread, which also arrives.
  __device__ void expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  // Returns once this phase has ended, which must be the running one or the one before. Phase -1 ended at the start.
  __device__ void await(int phase) {
    int ended = 0;
    do {
      asm volatile(
          "{ .reg .pred ended; mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2; selp.b32 %0, 1, 0, ended; }"
          : "=r"(ended)
          : "r"(shared_address(this)), "r"(phase & 1)
          : "memory");
    } while (ended == 0);
  }
};

// A matrix that the copy engine reads in boxes, each of which becomes a panel. Past its edges it reads as zeros.
struct Boxes {
  CUtensorMap map;

  // The matrix is aligned to 16 bytes, and so are its rows.
  Boxes(const View& matrix, int box_rows);

  __device__ void copy(int first_row, int first_byte, std::byte* panel, Barrier& arrived) const {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], [%2];"
        :
        : "r"(shared_address(panel)), "l"(&map), "r"(shared_address(&arrived)), "r"(first_byte), "r"(first_row)
        : "memory");
  }
};

// Where piece `piece` of this row of a panel lies.
__device__ inline std::byte* piece_of(std::byte* panel, int row, int piece) {
  return panel + row * kPanelRowBytes + (piece ^ row % 8) * 16;
}

// A whole warpgroup gives registers back to the block, or takes them from it, until it has this many for each thread.
template <int Count>
__device__ inline void keep_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ inline void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// Like sync_block(), for the block's first threads alone.
template <int Threads>
__device__ inline void sync_first() {
  asm volatile("bar.sync 1, %0;" ::"n"(Threads) : "memory");
}

// The inverse of load_matrices<false>().
__device__ inline void store_matrices(std::byte* row, const uint32_t (&from)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               :
               : "r"(shared_address(row)), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
               : "memory");
}

__device__ inline void prefetch(const std::byte* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Adds to four floats, without waiting to read them.
__device__ inline void add_to(float* sums, const float* terms) {
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(sums), "f"(terms[0]), "f"(terms[1]), "f"(terms[2]), "f"(terms[3])
               : "memory");
}

}  // namespace spikefit::cuda::hopper
