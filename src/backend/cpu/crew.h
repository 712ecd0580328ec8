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
// program, and the leader runs any share that its thread has not yet begun. A share's result does not depend on who
// runs it.
class Crew {
 public:
  using Call = void (*)(const void* body, const Share& share);

  explicit Crew(int threads) : posts_(threads) {}

  // Calls `program` on this thread, with the others standing by where `helped`. Returns whether it had work for them.
  bool lead(bool helped, const std::function<void()>& program);
  // From within that program: runs `count` equal shares of the tasks, and returns when all are done.
  void share(int64_t tasks, int count, const void* body, Call call);

 private:
  enum State : int { idle, posted, begun, dismissed };

  struct alignas(128) Post {
    std::atomic<State> state = idle;
    Call call = nullptr;
    const void* body = nullptr;
    Share share{};
    std::exception_ptr failure;
  };

  static void attempt(Post& post);
  static void help(Post& post);

  std::vector<Post> posts_;
  bool shared_ = false;
};

}  // namespace spikefit::cpu
