#include "memory/planner.h"

#include "spikefit/error.h"

namespace spikefit {

std::string_view to_string(Use use) {
  static constexpr std::array<std::string_view, kUses> kNames = {
      "weights", "gradients",         "Adam moments",        "Muon momentum",  "weight copies",
      "tokens",  "saved activations", "working activations", "kernel scratch", "library workspace"};
  return kNames.at(static_cast<size_t>(use));
}

void Planner::add(Use use, Bytes bytes) {
  level_.total += bytes;
  level_.by_use[static_cast<size_t>(use)] += bytes;
  if (level_.total > peak_.total) peak_ = level_;
  if (limit_ >= 0 && level_.total > limit_)
    throw Error(ErrorKind::internal, "A track takes more memory than was set aside.");
}

Tensor Planner::take(Use use, int64_t rows, int64_t columns, DType type) {
  const Tensor tensor{static_cast<int64_t>(level_.total & (INT64_MAX >> 1)), rows, columns, type};
  add(use, (Bytes{rows} * tensor.row_bytes() + kAlignment - 1) & -Bytes{kAlignment});
  return tensor;
}

Tensor Planner::borrow(Use use, int64_t bytes) {
  const Tensor tensor = take_bytes(use, bytes);
  add(use, -round_up(bytes, kAlignment));
  return tensor;
}

Planner Planner::set_aside(const Level& level) {
  Planner part = *this;
  for (size_t use = 0; use < kUses; ++use) add(static_cast<Use>(use), level.by_use[use]);
  part.limit_ = level_.total;
  return part;
}

}  // namespace spikefit
