#include "backend/layout/cpu.h"

#include <bit>

#include "backend/layout/layout.h"

namespace spikefit {
namespace {

class CpuLayout final : public Layout {
 public:
  CpuLayout(Precision precision, int threads) : precision_(precision), threads_(threads) {}

  Formats formats() const override {
    if (precision_ == Precision::fp32) return {};
    return {cpu::has_bf16() ? DType::half : DType::f32, DType::i8, DType::half, cpu::has_int8(), DType::i8};
  }

  // A slice is long enough to give each thread work and to repay reading the weights, and otherwise as short as it can
  // be, so that its activations stay in cache.
  int64_t slice_tokens(int64_t d_model) const override {
    return std::max(int64_t{128} * threads_, static_cast<int64_t>(std::bit_ceil<uint64_t>(d_model / 2)));
  }

  // A wider model gains little from tracks. Longer windows would keep more tokens in memory than a shared slice does.
  TrackLimits track_limits() const override {
    return {.d_model = 256, .seq_len = 128, .gradient_bytes = int64_t{128} << 20};
  }

  int64_t workspace_bytes() const override { return threads_ * cpu::kWorkspacePerThread; }

  int64_t packed_bytes(DType input, int64_t inputs, int64_t outputs) const override {
    if (input == DType::i8) return cpu::ByteMatrix::bytes(inputs, outputs);
    if (input != DType::bit) return 0;
    return cpu::Panel::count(inputs, outputs, precision_) * static_cast<int64_t>(sizeof(cpu::Panel));
  }

  int64_t attention_saved_bytes(int64_t, int64_t, int64_t) const override { return 0; }

  int64_t scratch_bytes(const Op& op) const override {
    const auto sizes = std::visit([this](const auto& typed) { return cpu::scratch_sizes(typed, precision_); }, op);
    return sizes.shared + threads_ * sizes.own;
  }

 private:
  Precision precision_;
  int threads_;
};

}  // namespace

std::unique_ptr<Layout> cpu_layout(Precision precision, int threads) {
  return std::make_unique<CpuLayout>(precision, threads);
}

}  // namespace spikefit
