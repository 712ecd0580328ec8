#pragma once

// A kernel is a struct of its arguments, with `using Team = ...` and an operator() that does one item of the work.
// What an item computes never depends on the grid, so results are the same on any number of multiprocessors.

#include <cuda_runtime.h>

#include <type_traits>

#include "backend/cuda/context.h"
#include "backend/cuda/warp.cuh"

namespace spikefit::cuda {

inline constexpr int kWarp = 32;

// The threads that share an item, and the memory that they share, which operator() then takes too.
template <int Size, int BlockSize, typename SharedMemory>
struct TeamOf {
  static constexpr int kSize = Size;
  static constexpr int kBlockSize = BlockSize;
  static constexpr int kPerBlock = BlockSize / Size;
  using Shared = SharedMemory;
};

using OneThread = TeamOf<1, 256, void>;
template <typename Shared = void>
using OneWarp = TeamOf<kWarp, 128, Shared>;
template <int Size, typename Shared>
using OneBlock = TeamOf<Size, Size, Shared>;

__device__ inline int thread_in_block() { return static_cast<int>(threadIdx.x); }
__device__ inline int lane() { return thread_in_block() % kWarp; }
__device__ inline int warp_in_block() { return thread_in_block() / kWarp; }

template <typename Kernel>
__global__ void __launch_bounds__(Kernel::Team::kBlockSize)
    each_item(const __grid_constant__ Kernel kernel, const int64_t items) {
  using Team = typename Kernel::Team;
  const int team = thread_in_block() / Team::kSize;
  const int64_t stride = int64_t{gridDim.x} * Team::kPerBlock;
  for (int64_t item = int64_t{blockIdx.x} * Team::kPerBlock + team; item < items; item += stride) {
    if constexpr (std::is_void_v<typename Team::Shared>) {
      kernel(item);
    } else {
      kernel(item, static_cast<typename Team::Shared*>(block_memory())[team]);
      // The next item reuses the memory.
      Team::kSize == kWarp ? sync_warp() : sync_block();
    }
  }
}

template <typename Kernel>
void launch(const Context& context, int64_t items, const Kernel& kernel) {
  using Team = typename Kernel::Team;
  if (items == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(std::min(divide_up(items, Team::kPerBlock), context.max_blocks)));
  config.blockDim = dim3(Team::kBlockSize);
  config.stream = context.stream;
  if constexpr (!std::is_void_v<typename Team::Shared>) {
    config.dynamicSmemBytes = Team::kPerBlock * sizeof(typename Team::Shared);
  }
  check(cudaLaunchKernelEx(&config, each_item<Kernel>, kernel, items), "launch a kernel");
}

// Over each run of `lanes` lanes, all of which get the result.
__device__ inline float warp_sum(float value, int lanes = kWarp) {
  for (int mask = lanes / 2; mask > 0; mask /= 2) value += shuffle_xor(value, mask);
  return value;
}

__device__ inline float warp_max(float value, int lanes = kWarp) {
  for (int mask = lanes / 2; mask > 0; mask /= 2) value = fmaxf(value, shuffle_xor(value, mask));
  return value;
}

// The shared memory of a block that joins one value from each thread. Every thread gets the result.
struct BlockReduction {
  static constexpr int kThreads = 256;
  float of_warp[kThreads / kWarp];

  __device__ float sum(float value) { return warp_sum(exchange(warp_sum(value)), kThreads / kWarp); }
  __device__ float max(float value) { return warp_max(exchange(warp_max(value)), kThreads / kWarp); }

  __device__ float exchange(float value) {
    sync_block();
    if (lane() == 0) of_warp[warp_in_block()] = value;
    sync_block();
    return of_warp[lane() % (kThreads / kWarp)];
  }
};
using ReducingBlock = OneBlock<BlockReduction::kThreads, BlockReduction>;

}  // namespace spikefit::cuda
