#pragma once

// Runs a kernel's threads on the host, as fibers. A warp runs on until the block's next barrier before any other
// starts, and a lane until the warp's next call, so a missing barrier gives a wrong result. A barrier or warp call that
// only some threads reach aborts.

#include <array>
#include <functional>
#include <source_location>

namespace spikefit::harness {

struct Index {
  unsigned x = 0;
};

inline Index thread_index;
inline Index block_index;
inline Index grid_size;

// Runs the blocks from `first` on. `backwards` takes them, and their warps and lanes, from the last to the first.
void run_grid(unsigned first, unsigned blocks, unsigned threads, size_t shared_bytes, bool backwards,
              const std::function<void()>& body);

// The block's shared memory. It has exactly the bytes that the launch asked for, and starts full of NaN.
void* shared_memory();

void block_barrier(std::source_location site);

// Waits for all 32 lanes; `combine`, unless null, is then called once with what each gave.
using Lanes = std::array<void*, 32>;
void warp_call(void* own, void (*combine)(const Lanes&), std::source_location site);

}  // namespace spikefit::harness
