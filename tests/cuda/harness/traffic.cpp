// Every page starts out forbidden. Its first fault makes it readable, and its second writable. An instruction that
// causes both was a write.

#include "traffic.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <cstdlib>
#include <vector>

namespace spikefit::harness {
namespace {

constexpr int64_t kWatchedPage = 4096;

std::byte* first_page = nullptr;
std::vector<greg_t> first_touch;  // The instruction that first touched each page, or 0.
volatile int64_t pages_moved = 0;

void on_fault(int /*signal*/, siginfo_t* info, void* context) {
  const auto page = static_cast<size_t>((static_cast<std::byte*>(info->si_addr) - first_page) / kWatchedPage);
  if (info->si_addr < first_page || page >= first_touch.size()) std::abort();
  const greg_t instruction = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  const bool first = first_touch[page] == 0;
  if (first_touch[page] != instruction) pages_moved = pages_moved + 1;
  if (first) first_touch[page] = instruction;
  ::mprotect(first_page + page * kWatchedPage, kWatchedPage, first ? PROT_READ : PROT_READ | PROT_WRITE);
}

}  // namespace

int64_t measure_traffic(std::span<std::byte> memory, const std::function<void()>& work) {
  first_page = memory.data() - reinterpret_cast<uintptr_t>(memory.data()) % kWatchedPage;
  first_touch.assign((memory.data() + memory.size() - first_page + kWatchedPage - 1) / kWatchedPage, 0);
  pages_moved = 0;
  struct sigaction ours{}, earlier{};
  ours.sa_sigaction = on_fault;
  ours.sa_flags = SA_SIGINFO;
  ::sigaction(SIGSEGV, &ours, &earlier);
  ::mprotect(first_page, first_touch.size() * kWatchedPage, PROT_NONE);
  work();
  ::mprotect(first_page, first_touch.size() * kWatchedPage, PROT_READ | PROT_WRITE);
  ::sigaction(SIGSEGV, &earlier, nullptr);
  return pages_moved * kWatchedPage;
}

}  // namespace spikefit::harness
