#pragma once

#include <span>

#include "backend/backend.h"
#include "backend/cpu/integer_products.h"
#include "backend/cpu/products.h"
#include "backend/cpu/thread_pool.h"
#include "backend/layout/cpu.h"

namespace spikefit::cpu {

// Typed rows in memory.
template <typename T>
struct Rows {
  T* data = nullptr;
  int64_t stride = 0;

  T* operator[](int64_t row) const { return data + row * stride; }
  Rows from(int64_t row, int64_t column = 0) const {
    return data == nullptr ? Rows{} : Rows{(*this)[row] + column, stride};
  }
};

// What a kernel is given: the arena, its threads, and its scratch.
struct Context {
  uintptr_t base = 0;  // The address of offset 0.
  Precision precision = Precision::mixed;
  std::span<Products> products;  // One for each thread.
  ThreadPool* pool = nullptr;
  Tensor workspace;
  Tensor scratch;
  int64_t repeat = 0;
  const ReadyCallback* ready = nullptr;

  int threads() const { return static_cast<int>(products.size()); }

  // The context for this instruction. One that is on a track sees only that track's thread.
  Context of(const Instruction& instruction) const {
    Context context = *this;
    context.scratch = instruction.scratch;
    if (instruction.track == Instruction::kNoTrack) return context;
    context.products = products.subspan(instruction.track, 1);
    context.workspace.offset += instruction.track * kWorkspacePerThread;
    return context;
  }

  template <typename T = float>
  T* data(const Tensor& tensor) const {
    return tensor ? reinterpret_cast<T*>(base + tensor.offset) : nullptr;  // NOLINT(performance-no-int-to-ptr)
  }

  template <typename T = float>
  Rows<T> rows(const Tensor& tensor) const {
    return {data<T>(tensor), tensor.row_bytes() / static_cast<int64_t>(sizeof(T))};
  }

  // The token `ahead` places after the input with this number.
  int64_t token(const op::Windows& windows, int64_t number, int64_t ahead = 0) const {
    return data<int32_t>(windows.at(repeat))[number + number / windows.seq_len() + ahead];
  }

  template <typename Operation>
  SharedScratch<Operation> shared_scratch(const Operation& op) const {
    BumpAllocator allocator(data<std::byte>(scratch));
    return {allocator, op, precision};
  }

  template <typename Operation>
  ThreadScratch<Operation> thread_scratch(const Operation& op, int thread) const {
    const ScratchSizes sizes = scratch_sizes(op, precision);
    BumpAllocator allocator(sizes.own > 0 ? data<std::byte>(scratch) + sizes.shared + thread * sizes.own
                                          : data<std::byte>(workspace) + thread * kWorkspacePerThread + kLibraryBytes);
    return {allocator, op};
  }

  void multiply(int thread, const ProductShape& shape, const void* a, const void* b, float* c, Reuse reuse = {}) const {
    if (!takes_integers(shape, precision)) return products[thread].multiply(shape, a, b, c);
    multiply_integers(shape, a, b, c, data<std::byte>(workspace) + thread * kWorkspacePerThread, reuse);
  }

  // How many threads split() gives tasks to. `work` is about how many elements they touch in all.
  int parts(int64_t tasks, int64_t work) const {
    constexpr int64_t kLeastSharedWork = int64_t{1} << 15;
    return work < kLeastSharedWork ? 1 : static_cast<int>(std::min<int64_t>(threads(), tasks));
  }

  // Calls body(Share) on each thread. The split depends on the sizes alone, so that sums are reproducible.
  template <typename Body>
  void split(int64_t tasks, int64_t work, const Body& body) const {
    pool->share(tasks, parts(tasks, work), &body,
                [](const void* call, const Share& share) { (*static_cast<const Body*>(call))(share); });
  }
};

// Makes oneDNN's code for the operation's dense products. Call it once before run_kernel(), inside ThreadPool::run().
void prepare_kernel(const Context& context, const Op& op);
// Runs one operation, on the best vector target that is allowed.
void run_kernel(const Context& context, const Op& op);
// That target's name.
const char* vector_target();

}  // namespace spikefit::cpu
