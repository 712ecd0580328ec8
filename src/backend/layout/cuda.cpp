#include "backend/layout/cuda.h"

#include "backend/layout/layout.h"

namespace spikefit {
namespace cuda {
namespace {

int64_t scratch_of(const auto& /*op*/) { return 0; }

// The spikes before they are shifted.
int64_t scratch_of(const op::Encode& op) { return op.neurons.spikes.bytes(); }
int64_t scratch_of(const op::Linear& op) { return unpacking(op.input, op.matrix.operand.type).bytes(); }
int64_t scratch_of(const op::LinearFire& op) { return staging(op).bytes(); }
int64_t scratch_of(const op::Loss& op) { return band_bytes_of(op) + staging(op).bytes(); }
int64_t scratch_of(const op::EmbedBackward& op) { return staging(op).bytes(); }
int64_t scratch_of(const op::ReadoutBackward& op) { return bands(op.hidden_gradient.rows, op.gain.columns).bytes(); }
int64_t scratch_of(const op::FireBackward& op) { return bands(op.neurons, op.gradient).bytes(); }
int64_t scratch_of(const op::EncodeBackward& op) { return bands(op).bytes(); }
int64_t scratch_of(const op::AttentionBackward& op) { return head_statistics_bytes(op.qkv.rows, op.heads.count); }
int64_t scratch_of(const op::GradientNorm& /*op*/) { return Tensor{0, 1, kNormParts}.bytes(); }
int64_t scratch_of(const op::Momentum& /*op*/) { return Tensor{0, 1, kNormParts}.bytes(); }

// The trace at the end of every stretch but a window's last.
int64_t scratch_of(const op::Trace& op) { return Tensor{0, op.values.rows / kTraceStretch, op.values.columns}.bytes(); }

int64_t scratch_of(const op::WeightGradient& op) {
  return std::max(unpacking(op.input, op.output_gradient.type).bytes(),
                  bands(op.output_gradient.rows, op.output_gradient.columns).bytes());
}

int64_t scratch_of(const op::InputGradient& op) {
  return op.neurons.margins ? bands(op.neurons, op.input_gradient).bytes() : 0;
}

class CudaLayout final : public Layout {
 public:
  explicit CudaLayout(Precision precision) : mixed_(precision == Precision::mixed) {}

  Formats formats() const override {
    const DType operand = mixed_ ? DType::half : DType::f32;
    // cuBLASLt's fast kernels need sizes that are multiples of 8, which 30,522 and 50,257 are not.
    return {.operand = operand,
            .margin = mixed_ ? DType::i8 : DType::f32,
            .normalized = operand,
            .count = DType::i8,
            .current = operand,
            .stream_gradient = operand,
            .saves_read = true,
            .vocabulary_multiple = 64};
  }

  // This is above the largest micro-batch, so a micro-batch is never cut into slices.
  int64_t slice_tokens(int64_t /*d_model*/) const override { return int64_t{1} << 40; }
  int64_t workspace_bytes() const override { return kWorkspaceBytes; }

  int64_t attention_saved_bytes(int64_t rows, int64_t /*d_model*/, int64_t heads) const override {
    return head_statistics_bytes(rows, heads);
  }

  int64_t scratch_bytes(const Op& op) const override {
    return std::visit([](const auto& each) { return scratch_of(each); }, op);
  }

 private:
  bool mixed_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Layout> cuda_layout(Precision precision) { return std::make_unique<cuda::CudaLayout>(precision); }

}  // namespace spikefit
