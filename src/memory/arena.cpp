#include "memory/arena.h"

#include <sys/mman.h>

#include <fstream>
#include <string>

#include "base/error.h"

namespace spikefit {

HostArena::HostArena(int64_t bytes, int threads) : bytes_(static_cast<size_t>(bytes)) {
  constexpr size_t kPage = 4096, kHugePage = size_t{2} << 20;
  void* mapped = mmap(nullptr, bytes_ + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    fail(ErrorKind::out_of_memory, "allocation_refused", "The system refused the {mb} MiB that this run needs.",
         bytes >> 20);
  }
  // The arena ends where a huge page does. Its last buffers are the busiest, and on small pages some kernels took 1.7
  // times as long.
  const size_t pages = (bytes_ + kPage - 1) / kPage * kPage;
  const size_t before = -(reinterpret_cast<uintptr_t>(mapped) + pages) % kHugePage;
  data_ = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(data_ + pages, kHugePage - before);
  madvise(data_, bytes_, MADV_HUGEPAGE);  // Advice: small pages work too.
#pragma omp parallel for num_threads(threads) if (bytes >= int64_t{16} << 20)
  for (size_t at = 0; at < bytes_; at += kPage) reinterpret_cast<volatile char*>(data_)[at] = 0;
}

HostArena::~HostArena() { munmap(data_, bytes_); }

// getrusage() would also count the program that started this one, up to its exec.
double peak_resident_mb() {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kib) break;
  }
  return kib / 1024;
}

}  // namespace spikefit
