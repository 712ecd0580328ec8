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
  DType count = DType::f32;       // f32 or i8: how counts of spikes are stored.
  DType current = DType::f32;     // f32 or half: what op::Fire reads.
  // f32, or half where the residual stream's gradient is kept only as an Operand.
  DType stream_gradient = DType::f32;
  bool saves_read = false;          // op::AttentionBackward is given the forward pass's `read`.
  int64_t vocabulary_multiple = 1;  // The head is padded with rows of zeros to a multiple of this.
};

// The largest run that uses tracks, which model/plan/slices.h explains. Zeros mean that the device has no use for them.
struct TrackLimits {
  int64_t d_model = 0;
  int64_t seq_len = 0;
  int64_t gradient_bytes = 0;  // Of all the tracks' copies of the gradient.
};

// All that a plan needs to know of a device. It is plain arithmetic, and no size falls when an argument grows.
class Layout {
 public:
  virtual ~Layout() = default;

  virtual Formats formats() const = 0;
  // The most tokens that a slice takes, unless one window is longer.
  virtual int64_t slice_tokens(int64_t d_model) const = 0;
  virtual TrackLimits track_limits() const { return {}; }
  virtual int64_t workspace_bytes() const = 0;
  // The size of op::Matrix's `packed`, for spikes of type `input`. It is zero where products read `operand` itself.
  virtual int64_t packed_bytes(DType /*input*/, int64_t /*inputs*/, int64_t /*outputs*/) const { return 0; }
  // The size of op::Attention's `saved`.
  virtual int64_t attention_saved_bytes(int64_t rows, int64_t d_model, int64_t heads) const = 0;
  // The operation's rows need not be a whole number of windows: the plan measures its largest possible slice.
  virtual int64_t scratch_bytes(const Op& op) const = 0;
};

std::unique_ptr<Layout> cpu_layout(Precision precision, int threads);
std::unique_ptr<Layout> cuda_layout(Precision precision);

}  // namespace spikefit
