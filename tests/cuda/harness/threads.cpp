#include "threads.h"

#include <sanitizer/common_interface_defs.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

// Saves the registers that a call must keep, and goes on with another stack. swapcontext() makes two system calls for
// this, and a test switches millions of times.
extern "C" void harness_switch_stack(void** save, void* load);
asm(R"(
  .pushsection .text
  .globl harness_switch_stack
  .hidden harness_switch_stack
harness_switch_stack:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  ret
  .popsection
)");

namespace spikefit::harness {
namespace {

constexpr size_t kStackWords = size_t{1} << 14;

struct Stack {
  void* pointer = nullptr;
  const void* bottom = nullptr;
  size_t bytes = 0;
};

enum class Wait { nothing, warp, block, finished };

struct Fiber {
  std::vector<void*> memory;
  Stack stack;
  Wait wait = Wait::nothing;
  std::source_location site;
  void* given = nullptr;
  void (*combine)(const Lanes&) = nullptr;
};

std::array<Fiber, 1024> fibers;
Stack scheduler;
const std::function<void()>* kernel = nullptr;
void* shared = nullptr;

// AddressSanitizer must be told of each change of stack.
void arrive([[maybe_unused]] void* fake_stack, [[maybe_unused]] Stack* from) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(fake_stack, from ? &from->bottom : nullptr, from ? &from->bytes : nullptr);
#endif
}

void switch_stack(Stack& from, const Stack& to) {
  void* fake_stack = nullptr;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(&fake_stack, to.bottom, to.bytes);
#endif
  harness_switch_stack(&from.pointer, to.pointer);
  arrive(fake_stack, &to == &scheduler ? &scheduler : nullptr);
}

void pause(Wait wait, std::source_location site) {
  Fiber& fiber = fibers[thread_index.x];
  fiber.wait = wait;
  fiber.site = site;
  switch_stack(fiber.stack, scheduler);
}

[[noreturn]] void fiber_main() {
  arrive(nullptr, &scheduler);
  while (true) {
    (*kernel)();
    pause(Wait::finished, {});
  }
}

void resume(unsigned thread) {
  Fiber& fiber = fibers[thread];
  if (fiber.memory.empty()) {
    // The stack is made to look as if it had just been switched away from: six saved registers, and above them
    // fiber_main as the address to return to.
    fiber.memory.resize(kStackWords);
    fiber.memory[kStackWords - 2] = reinterpret_cast<void*>(&fiber_main);
    fiber.stack = {static_cast<void*>(&fiber.memory[kStackWords - 8]), static_cast<void*>(fiber.memory.data()),
                   kStackWords * sizeof(void*)};
  }
  thread_index.x = thread;
  switch_stack(scheduler, fiber.stack);
}

// Returns what all these threads wait for, and aborts if they do not wait at the same place.
Wait agreed(std::span<const Fiber> group) {
  const Fiber& first = group.front();
  for (const Fiber& other : group) {
    if (other.wait == first.wait && other.site.line() == first.site.line()) continue;
    std::fprintf(stderr, "Threads have diverged: one is at '%s:%u' and one at '%s:%u'.\n", first.site.file_name(),
                 first.site.line(), other.site.file_name(), other.site.line());
    std::abort();
  }
  return first.wait;
}

void run_warp(unsigned first, bool backwards) {
  const auto warp = std::span(fibers).subspan(first, 32);
  while (true) {
    for (unsigned lane = 0; lane < 32; ++lane) resume(first + (backwards ? 31 - lane : lane));
    if (agreed(warp) != Wait::warp) return;
    Lanes lanes;
    std::ranges::transform(warp, lanes.begin(), &Fiber::given);
    if (warp[0].combine != nullptr) warp[0].combine(lanes);
  }
}

}  // namespace

void run_grid(unsigned first, unsigned blocks, unsigned threads, size_t shared_bytes, bool backwards,
              const std::function<void()>& body) {
  std::vector<unsigned char> memory(shared_bytes);
  shared = memory.data();
  kernel = &body;
  grid_size.x = blocks;
  for (unsigned block = first; block < blocks; ++block) {
    block_index.x = backwards ? blocks - 1 - (block - first) : block;
    std::ranges::fill(memory, 0xff);
    do {
      for (unsigned at = 0; at < threads; at += 32) run_warp(backwards ? threads - 32 - at : at, backwards);
    } while (agreed(std::span(fibers).first(threads)) == Wait::block);
  }
}

void* shared_memory() { return shared; }

void block_barrier(std::source_location site) { pause(Wait::block, site); }

void warp_call(void* own, void (*combine)(const Lanes&), std::source_location site) {
  fibers[thread_index.x].given = own;
  fibers[thread_index.x].combine = combine;
  pause(Wait::warp, site);
}

}  // namespace spikefit::harness
