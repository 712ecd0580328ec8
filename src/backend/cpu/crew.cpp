#include "backend/cpu/crew.h"

#include <omp.h>
#include <xmmintrin.h>

#include <chrono>
#include <thread>
#include <utility>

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

// Spins for about as long as shares differ, then offers the core to others, and then sleeps.
template <typename State>
void wait_while(const std::atomic<State>& state, State seen) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (state.load() == seen) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 500us) return state.wait(seen);
    waited < 30us ? _mm_pause() : std::this_thread::yield();
  }
}

}  // namespace

void Crew::attempt(Post& post) {
  State expected = posted;
  if (!post.state.compare_exchange_strong(expected, begun)) return;
  try {
    post.call(post.body, post.share);
  } catch (...) {
    post.failure = std::current_exception();
  }
  post.state = idle;
  post.state.notify_all();
}

void Crew::help(Post& post) {
  for (State state = idle; state != dismissed; state = post.state) {
    state == posted ? attempt(post) : wait_while(post.state, state);
  }
}

bool Crew::lead(bool helped, const std::function<void()>& program) {
  shared_ = false;
  for (Post& post : posts_) post.state = idle;
  std::exception_ptr failure;
#pragma omp parallel num_threads(posts_.size()) if (helped)
  {
    const KernelMode mode;
    if (omp_get_thread_num() > 0) {
      help(posts_[omp_get_thread_num()]);
    } else {
      try {
        program();
      } catch (...) {
        failure = std::current_exception();
      }
      for (Post& post : posts_) {
        post.state = dismissed;
        post.state.notify_all();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
  return shared_;
}

void Crew::share(int64_t tasks, int count, const void* body, Call call) {
  if (count == 1) return call(body, {0, 0, tasks});
  shared_ = true;
  for (int part = count - 1; part >= 0; --part) {
    Post& post = posts_[part];
    post.call = call;
    post.body = body;
    post.share = {part, tasks * part / count, tasks * (part + 1) / count};
    post.state = posted;
    post.state.notify_all();
  }
  for (int part = 0; part < count; ++part) attempt(posts_[part]);
  std::exception_ptr failure;
  for (int part = 0; part < count; ++part) {
    wait_while(posts_[part].state, begun);
    if (posts_[part].failure) failure = std::exchange(posts_[part].failure, nullptr);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace spikefit::cpu
