#pragma once

#include "backend/backend.h"
#include "model/parameters.h"

namespace spikefit {

// Takes buffers from the planner and writes operations down.
class Recorder {
 public:
  // Without a segment it keeps no operation, and only measures.
  Recorder(const Layout& layout, Planner& planner, Segment* segment)
      : layout(layout), planner(planner), segment_(segment) {}

  bool keeps() const { return segment_ != nullptr; }

  // A recorder that writes to the same segment, and whose operations run on this track.
  Recorder on_track(int64_t track, const Layout& track_layout, Planner& track_planner) const {
    Recorder recorder(track_layout, track_planner, segment_);
    recorder.track_ = static_cast<int32_t>(track);
    return recorder;
  }

  op::Norm take_norm(int64_t rows, int64_t columns, DType type) {
    return {planner.take(Use::saved, rows, columns, type), planner.take(Use::saved, rows, 1)};
  }

  void emit(const Op& op) {
    const Tensor scratch = planner.borrow(Use::scratch, layout.scratch_bytes(op));
    if (keeps()) segment_->instructions.push_back({op, scratch, track_});
  }

  // Fills the buffers that take_expanded() gave with the sparse matrix.
  void expand(const Linear& linear, const op::Matrix& matrix) {
    const Planner::Scope scope(planner);
    const bool direct = matrix.operand && matrix.operand.type == DType::f32;
    const Tensor dense = direct ? matrix.operand : planner.take(Use::working, linear.inputs, linear.outputs);
    emit(op::Expand{linear.weights, linear.index, dense});
    convert(linear, dense, matrix);
    if (matrix.operand.type == DType::half) emit(op::Narrow{dense, matrix.operand});
  }

  // Makes the packed and quantized forms of a matrix. The optimizer itself keeps the 16-bit copy up to date.
  void convert(const Linear& linear, const Tensor& dense, const op::Matrix& matrix) {
    if (matrix.packed) emit(op::Pack{dense, matrix.packed, linear.input});
    if (matrix.scales) emit(op::Quantize{dense, matrix.quantized, matrix.scales});
  }

  const Layout& layout;
  Planner& planner;

 private:
  Segment* segment_;
  int32_t track_ = Instruction::kNoTrack;
};

}  // namespace spikefit
