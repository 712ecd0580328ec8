#include "backend/cpu/thread_pool.h"

#include <omp.h>
#include <xmmintrin.h>

#include <chrono>
#include <thread>
#include <utility>

namespace spikefit::cpu {
namespace {

// While one lives, this thread treats denormal numbers as zero, because the moments of rare tokens decay into that slow
// range. oneDNN also sees only one thread, because each of its products is one task of ours.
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

// Spins at first, since shares end within microseconds of each other. Then it yields the core, and at last it sleeps.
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

void ThreadPool::attempt(Mailbox& mailbox) {
  State expected = posted;
  if (!mailbox.state.compare_exchange_strong(expected, begun)) return;
  try {
    mailbox.call(mailbox.body, mailbox.share);
  } catch (...) {
    mailbox.failure = std::current_exception();
  }
  mailbox.state = idle;
  mailbox.state.notify_all();
}

void ThreadPool::help(Mailbox& mailbox) {
  for (State state = idle; state != dismissed; state = mailbox.state) {
    state == posted ? attempt(mailbox) : wait_while(mailbox.state, state);
  }
}

bool ThreadPool::run(bool helped, const std::function<void()>& program) {
  shared_ = false;
  for (Mailbox& mailbox : mailboxes_) mailbox.state = idle;
  std::exception_ptr failure;
#pragma omp parallel num_threads(mailboxes_.size()) if (helped)
  {
    const KernelMode mode;
    if (omp_get_thread_num() > 0) {
      help(mailboxes_[omp_get_thread_num()]);
    } else {
      try {
        program();
      } catch (...) {
        failure = std::current_exception();
      }
      for (Mailbox& mailbox : mailboxes_) {
        mailbox.state = dismissed;
        mailbox.state.notify_all();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
  return shared_;
}

void ThreadPool::share(int64_t tasks, int count, const void* body, Call call) {
  if (count == 1) return call(body, {0, 0, tasks});
  shared_ = true;
  for (int part = count - 1; part >= 0; --part) {
    Mailbox& mailbox = mailboxes_[part];
    mailbox.call = call;
    mailbox.body = body;
    mailbox.share = {part, tasks * part / count, tasks * (part + 1) / count};
    mailbox.state = posted;
    mailbox.state.notify_all();
  }
  for (int part = 0; part < count; ++part) attempt(mailboxes_[part]);
  std::exception_ptr failure;
  for (int part = 0; part < count; ++part) {
    wait_while(mailboxes_[part].state, begun);
    if (mailboxes_[part].failure) failure = std::exchange(mailboxes_[part].failure, nullptr);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace spikefit::cpu
