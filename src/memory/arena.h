#pragma once

#include <cstddef>
#include <cstdint>

namespace spikefit {

// One allocation of zeroed host memory, every page of which is really taken.
class HostArena {
 public:
  // This many threads take the pages. Fails as `out_of_memory`.
  HostArena(int64_t bytes, int threads);
  HostArena(const HostArena&) = delete;
  ~HostArena();

  std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  size_t bytes_;
};

// The most that this process has held in memory, in MiB.
double peak_resident_mb();

}  // namespace spikefit
