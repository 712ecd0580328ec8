#pragma once

#include <cstddef>
#include <functional>
#include <vector>

// CUDA's streams on host memory. Work runs as late as CUDA allows, so a missing wait gives a wrong result.
struct Stream {
  std::vector<std::function<void()>> work;
  size_t done = 0;

  void run_to(size_t end);
  void run() { run_to(work.size()); }
};
