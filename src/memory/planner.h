#pragma once

#include <array>
#include <string_view>

#include "memory/tensor.h"

namespace spikefit {

// What a buffer is for, as the capacity report's breakdown shows it. Those up to `copies` are `optimizer_mb`.
enum class Use { weights, gradients, moments, momentum, copies, tokens, saved, working, scratch, workspace };
inline constexpr size_t kUses = static_cast<size_t>(Use::workspace) + 1;

std::string_view to_string(Use use);

// The largest valid request needs more bytes than 64 bits hold.
using Bytes = __int128_t;

// Gives each buffer its offset in one allocation. Buffers are released in the reverse of their order, so the peak is
// a maximum of sums of sizes, and a larger size never needs less.
class Planner {
 public:
  static constexpr int64_t kAlignment = 256;

  struct Level {
    Bytes total = 0;
    std::array<Bytes, kUses> by_use{};
  };

  // Releases, when it ends, all that was taken during its life.
  class Scope {
   public:
    explicit Scope(Planner& planner) : planner_(planner), level_(planner.level_) {}
    Scope(const Scope&) = delete;
    ~Scope() { planner_.level_ = level_; }

   private:
    Planner& planner_;
    Level level_;
  };

  // The offset means nothing once the total has passed 62 bits; no such plan can be allocated.
  Tensor take(Use use, int64_t rows, int64_t columns, DType type = DType::f32);
  Tensor take_bytes(Use use, int64_t bytes) { return take(use, bytes > 0 ? 1 : 0, bytes, DType::i8); }
  // Takes a buffer and releases it at once, which suits the scratch of one operation.
  Tensor borrow(Use use, int64_t bytes);
  // Takes enough room for buffers that peak at `level`. Returns a planner that hands out that room, and fails past it.
  Planner set_aside(const Level& level);

  const Level& peak() const { return peak_; }

 private:
  void add(Use use, Bytes bytes);

  Level level_;
  Level peak_;
  Bytes limit_ = -1;  // The most that `level_` may reach; negative for no limit.
};

}  // namespace spikefit
