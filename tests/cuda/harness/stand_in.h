#pragma once

// Stand-ins for the CUDA runtime and cuBLASLt, behind NVIDIA's own headers. They refuse what the manuals forbid, and
// do queued work only when the host waits for it.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <vector>

#include "backend/backend.h"

namespace spikefit::harness {

// How much of the queued work is done. With less than all, the allocation is zeros that take no memory until touched.
enum class Effort { all, last_block_of_each_kernel, none };

// Events show the time that the traffic between them takes at this speed. Where traffic is not measured, each launch
// takes a microsecond.
inline constexpr double kBytesPerSecond = 1e9;

// The card that tests set up, and what was asked of it.
struct StandIn {
  int driver_version = CUDART_VERSION;
  int cards = 1;
  int capability = 90;
  int max_blocks = INT32_MAX;
  int64_t free_bytes = int64_t{1} << 33;
  bool backwards = false;  // See run_grid().
  Effort effort = Effort::all;
  std::vector<Region> fences;  // Parts of the allocation that no kernel or product may touch.
  bool measures_traffic = false;
  int64_t failing_call = -1;  // Counted by `calls`.

  int64_t calls = 0;  // All but those that release something.
  int64_t handles = 0;
  double clock = 0;  // In seconds.
  int64_t waits = 0;
  int64_t graph_launches = 0;
  int64_t loose_launches = 0;  // Kernels and products that are not part of a graph.
  double products = 0;         // Multiply-adds.
  double slow_products = 0;    // Those whose sizes or addresses rule out the fast tensor-core kernels.
  std::vector<int64_t> allocations;
};

StandIn& stand_in();

// Counts a call, and says whether it is the one to fail.
bool call_fails();
// Says why on stderr, and returns the status.
template <typename Status>
Status refuse(Status status, const char* rule) {
  std::fprintf(stderr, "The stand-in refuses: %s\n", rule);
  return status;
}

bool on_card(const void* address, int64_t bytes);
cudaError_t queue_work(cudaStream_t stream, std::function<void()> work, Effort needs = Effort::all);
cudaError_t launch_kernel(const cudaLaunchConfig_t& config, std::function<void()> body);

}  // namespace spikefit::harness
