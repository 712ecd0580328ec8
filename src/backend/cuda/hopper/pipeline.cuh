#pragma once

// The frame of a product on a card of capability 9.0. One block stays on each multiprocessor and takes tiles of the
// result in turn. Its five warpgroups have different jobs: some load the factors into a ring of stages in shared
// memory, two multiply what is there, and the others finish the tile before.

#include "backend/cuda/hopper/transfers.cuh"

namespace spikefit::cuda::hopper {

inline constexpr int kTileRows = 128;
inline constexpr int kTileColumns = 256;
inline constexpr int kWarpgroups = 5;
inline constexpr int kWarpsPerGroup = kWarpgroup / kWarp;
// Each takes 64 of a tile's rows. They are the block's last warpgroups.
inline constexpr int kMultipliers = 2;
inline constexpr int kFirstMultiplier = kWarpgroups - kMultipliers;

struct alignas(1024) Stage {
  std::byte left[kMultipliers][64 * kPanelRowBytes];
  std::byte right[kTileColumns * kPanelRowBytes];
};

// Turns are counted from 0 through all of a block's tiles.
template <int Stages>
struct Ring {
  Stage stages[Stages];
  Barrier filled[Stages];
  Barrier emptied[Stages];

  // A stage is filled by one warpgroup, and by the copies that its first thread asks for.
  __device__ void start() {
    for (Barrier& barrier : filled) barrier.start(kWarpsPerGroup + 1);
    for (Barrier& barrier : emptied) barrier.start(kMultipliers * kWarpsPerGroup);
  }

  // By a warpgroup. Its first thread calls copy(stage, barrier), which copies this many bytes; all call write(stage).
  template <typename Copy, typename Write>
  __device__ void fill(unsigned turn, int copied_bytes, const Copy& copy, const Write& write) {
    const unsigned at = turn % Stages;
    emptied[at].await(static_cast<int>(turn / Stages) - 1);
    if (thread_in_block() % kWarpgroup == 0) {
      filled[at].expect(copied_bytes);
      copy(stages[at], filled[at]);
    }
    write(stages[at]);
    publish_factor();
    filled[at].arrive();
  }

  // By each multiplier: sums = the product of the next `count` stages. Sums in floats are of transposed factors.
  template <typename Sum>
  __device__ void multiply_stages(Sum (&sums)[128], int multiplier, unsigned& turn, int count) {
    constexpr bool kTransposed = std::is_same_v<Sum, float>;
    constexpr uint32_t kStep = kTransposed ? 16 * kPanelRowBytes : 32;
    constexpr uint32_t kNextPanel = kTransposed ? 64 * kPanelRowBytes : 16;
    for (int done = 0; done < count; ++done, ++turn) {
      const unsigned at = turn % Stages;
      const uint64_t left = describe_factor(shared_address(stages[at].left[multiplier]), kNextPanel);
      const uint64_t right = describe_factor(shared_address(stages[at].right), kNextPanel);
      filled[at].await(static_cast<int>(turn / Stages));
      pin(sums);
      begin_products();
#pragma unroll
      for (int step = 0; step < 4; ++step) {
        // One product of all 256 columns would need more registers than each of five warpgroups starts with.
        for (int half = 0; half < 2; ++half) {
          const uint64_t own_right = right + (half * sizeof(Stage::right) / 2 + step * kStep) / 16;
          multiply(sums + 64 * half, left + step * kStep / 16, own_right, done > 0 || step > 0);
        }
      }
      await_products();
      pin(sums);
      emptied[at].arrive();
    }
  }
};

// Calls work(tile, how many the block has had before) for each of this block's tiles.
template <typename Work>
__device__ inline void for_own_tiles(int tiles, const Work& work) {
  for (int number = 0, tile = static_cast<int>(blockIdx.x); tile < tiles; ++number, tile += gridDim.x)
    work(tile, number);
}

// A kernel here is a struct with a type Shared that has start(), and with tiles(), cost() and operator()(warpgroup,
// shared).
template <typename Kernel>
__global__ void __launch_bounds__(kWarpgroups* kWarpgroup, 1) each_tile(const __grid_constant__ Kernel kernel) {
  auto& shared = *static_cast<typename Kernel::Shared*>(block_memory());
  if (thread_in_block() == 0) {
    shared.start();
    publish_factor();
  }
  sync_block();
  // The shuffle shows the compiler that a warp agrees on this.
  kernel(__shfl_sync(~0U, thread_in_block() / kWarpgroup, 0), shared);
}

template <typename Kernel>
void launch_tiles(const Context& context, const Kernel& kernel) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(std::min(kernel.tiles(), context.multiprocessors));
  config.blockDim = dim3(kWarpgroups * kWarpgroup);
  config.dynamicSmemBytes = sizeof(typename Kernel::Shared);
  config.stream = context.stream;
  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, each_tile<Kernel>), "read a kernel's needs");
  // With fewer, the multipliers would wait for ever for those that the others give back.
  if (compiled.numRegs != 96) throw std::logic_error("A product was compiled with another share of the registers.");
  check(cudaFuncSetAttribute(each_tile<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(config.dynamicSmemBytes)),
        "give a kernel its shared memory");
  check(cudaLaunchKernelEx(&config, each_tile<Kernel>, kernel), "launch a kernel");
  if (context.timeline != nullptr) context.timeline->add(context.stream, typeid(Kernel), kernel.cost());
}

}  // namespace spikefit::cuda::hopper
