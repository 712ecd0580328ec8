#include "backend/cpu/context.h"

#include <omp.h>
#include <xmmintrin.h>

#include <exception>

namespace spikefit::cpu {
namespace {

// For its life, denormal numbers are zero, since the moments of rare tokens decay into that slow range; and oneDNN
// sees one thread, since each product is one task.
class KernelMode {
 public:
  KernelMode() {
    constexpr unsigned kFlushToZero = 0x8040;
    _mm_setcsr(status_ | kFlushToZero);
    omp_set_num_threads(1);
  }
  KernelMode(const KernelMode&) = delete;
  ~KernelMode() {
    _mm_setcsr(status_);
    omp_set_num_threads(threads_);
  }

 private:
  unsigned status_ = _mm_getcsr();
  int threads_ = omp_get_max_threads();
};

}  // namespace

void Context::run_parts(int64_t tasks, int count, const void* body, void (*call)(const void*, const Share&)) const {
  const auto run_part = [&](int part) {
    const KernelMode mode;
    call(body, {part, tasks * part / count, tasks * (part + 1) / count});
  };
  if (count == 1) return run_part(0);

  std::exception_ptr failure;
  // The team is always whole: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel for schedule(static, 1) num_threads(threads())
  for (int part = 0; part < count; ++part) {
    try {
      run_part(part);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace spikefit::cpu
