// The calls into OpenMP that the thread pool makes, on std::thread. ThreadSanitizer cannot see how libgomp starts and
// joins its threads, and would report each parallel region as a race.

#include <thread>
#include <vector>

namespace {
thread_local int thread_number = 0;
}

extern "C" {

int omp_get_thread_num() { return thread_number; }
int omp_get_max_threads() { return 1; }
void omp_set_num_threads(int /*threads*/) {}

void GOMP_parallel(void (*region)(void*), void* data, unsigned threads, unsigned /*flags*/) {
  std::vector<std::jthread> others;
  for (unsigned number = 1; number < threads; ++number) {
    others.emplace_back([=] {
      thread_number = static_cast<int>(number);
      region(data);
    });
  }
  region(data);
}
}
