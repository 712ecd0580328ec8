#pragma once

// A kernel is a struct of its arguments, with:
//   using Team = ...                     the threads that share one item of its work
//   Items items() const                  how many items there are
//   Cost cost() const                    what the whole launch moves and computes, for the profile
//   void operator()(int row, int part)   does one item, and takes the team's shared memory too if there is any
// What an item computes never depends on the grid, so results are the same on any number of multiprocessors.

#include <cuda_runtime.h>

#include <type_traits>

#include "backend/cuda/context.h"
#include "backend/cuda/warp.cuh"

namespace spikefit::cuda {

inline constexpr int kWarp = 32;
inline constexpr float kLog2E = 1.4426950408889634F;

// An item is one part of one row. Each count fits 32 bits, though their product may not.
struct Items {
  int64_t rows;
  int64_t parts = 1;
};

// At least `count` items in one run, which may be longer than 32 bits can count.
inline constexpr int kRunParts = 256;
inline Items run_items(int64_t count) { return {divide_up(count, kRunParts), kRunParts}; }
__device__ inline int64_t place_in_run(int row, int part) { return int64_t{row} * kRunParts + part; }

// `Size` threads share an item and a SharedMemory, in blocks of `BlockSize` threads.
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

// A kernel that has a kLeastBlocks is held to so few registers that a multiprocessor can run that many of its blocks.
template <typename Kernel>
constexpr int least_blocks() {
  if constexpr (requires { Kernel::kLeastBlocks; }) return Kernel::kLeastBlocks;
  return 0;
}

template <typename Kernel>
__global__ void __launch_bounds__(Kernel::Team::kBlockSize, least_blocks<Kernel>())
    each_item(const __grid_constant__ Kernel kernel, const int first_row, const unsigned parts, const unsigned items) {
  using Team = typename Kernel::Team;
  const unsigned team = threadIdx.x / Team::kSize;
  for (unsigned item = blockIdx.x * Team::kPerBlock + team; item < items; item += gridDim.x * Team::kPerBlock) {
    const int row = first_row + static_cast<int>(item / parts);
    const int part = static_cast<int>(item % parts);
    if constexpr (std::is_void_v<typename Team::Shared>) {
      kernel(row, part);
    } else {
      kernel(row, part, static_cast<typename Team::Shared*>(block_memory())[team]);
      // The next item reuses the memory.
      Team::kSize == kWarp ? sync_warp() : sync_block();
    }
  }
}

template <typename Kernel>
void launch(const Context& context, const Kernel& kernel) {
  using Team = typename Kernel::Team;
  const Items all = kernel.items();
  if (all.rows * all.parts == 0) return;
  cudaLaunchConfig_t config{};
  config.blockDim = dim3(Team::kBlockSize);
  config.stream = context.stream;
  if constexpr (!std::is_void_v<typename Team::Shared>) {
    config.dynamicSmemBytes = Team::kPerBlock * sizeof(typename Team::Shared);
  }
  // One launch takes no more items than its threads can count in 32 bits.
  const int64_t most_rows = std::max<int64_t>(1, (int64_t{1} << 30) / all.parts);
  for (int64_t first = 0; first < all.rows; first += most_rows) {
    const int64_t items = std::min(most_rows, all.rows - first) * all.parts;
    config.gridDim = dim3(static_cast<unsigned>(std::min(divide_up(items, Team::kPerBlock), context.max_blocks)));
    check(cudaLaunchKernelEx(&config, each_item<Kernel>, kernel, static_cast<int>(first),
                             static_cast<unsigned>(all.parts), static_cast<unsigned>(items)),
          "launch a kernel");
  }
  if (context.timeline != nullptr) context.timeline->add(context.stream, typeid(Kernel), kernel.cost());
}

// These join the values of each run of `lanes` lanes, all of which get the result.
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
