#pragma once

#include <memory>

#include "backend/ops.h"

namespace spikefit {

// The types that an operation's comments name.
struct Formats {
  DType operand = DType::f32;     // f32 or half: what dense products read.
  DType margin = DType::f32;      // f32 or i8.
  DType normalized = DType::f32;  // f32 or half.
  bool quantizes = false;         // Input gradients read i8 weights, and not an Operand.
};

// All that a plan needs to know of a device. It is plain arithmetic, and no size falls when an argument grows.
class Layout {
 public:
  virtual ~Layout() = default;

  virtual Formats formats() const = 0;
  // The most tokens that a slice takes, unless one window is longer.
  virtual int64_t slice_tokens(int64_t d_model) const = 0;
  virtual int64_t workspace_bytes() const = 0;
  // Of op::Matrix's `packed`. Zero where products read `operand` itself.
  virtual int64_t packed_bytes(int64_t inputs, int64_t outputs) const = 0;
  // Of op::Attention's `saved`.
  virtual int64_t attention_saved_bytes(int64_t rows, int64_t d_model, int64_t heads) const = 0;
  // One plan is sized with a number of rows that is not a whole number of windows.
  virtual int64_t scratch_bytes(const Op& op) const = 0;
};

std::unique_ptr<Layout> cpu_layout(Precision precision, int threads);
std::unique_ptr<Layout> cuda_layout(Precision precision);

}  // namespace spikefit
