#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <vector>

namespace spikefit::cpu {

// One thread's run of a kernel's tasks.
struct Share {
  int thread;
  int64_t first;
  int64_t end;
};

// Shares kernels out among OpenMP's threads. A step has hundreds of kernels, and a barrier after each would wait for
// every thread to be scheduled, which is slow when cores are shared. So there is one parallel region for a whole
// program, and the calling thread runs any share whose own thread has not yet begun it. A share's result does not
// depend on who runs it.
class ThreadPool {
 public:
  using Call = void (*)(const void* body, const Share& share);

  explicit ThreadPool(int threads) : mailboxes_(threads) {}

  // Calls `program` on this thread, and if `helped`, has the other threads wait for shares. Returns whether there
  // were any.
  bool run(bool helped, const std::function<void()>& program);
  // The program calls this for each kernel. It runs `count` equal shares of the tasks, and returns when all are done.
  void share(int64_t tasks, int count, const void* body, Call call);

 private:
  enum State : int { idle, posted, begun, dismissed };

  // Where one thread finds its share.
  struct alignas(128) Mailbox {
    std::atomic<State> state = idle;
    Call call = nullptr;
    const void* body = nullptr;
    Share share{};
    std::exception_ptr failure;
  };

  static void attempt(Mailbox& mailbox);
  static void help(Mailbox& mailbox);

  std::vector<Mailbox> mailboxes_;
  bool shared_ = false;
};

}  // namespace spikefit::cpu
