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

  void emit(const Op& op) {
    const Tensor scratch = planner.borrow(Use::scratch, layout.scratch_bytes(op));
    if (segment_ != nullptr) segment_->instructions.push_back({op, scratch});
  }

  // Fills what take_expanded() gave.
  void expand(const Layer& layer, const op::Matrix& matrix) {
    const Planner::Scope scope(planner);
    const bool direct = matrix.operand && matrix.operand.type == DType::f32;
    const Tensor dense = direct ? matrix.operand : planner.take(Use::working, layer.inputs, layer.outputs);
    emit(op::Expand{layer.weights, layer.index, dense});
    if (matrix.packed) emit(op::Pack{dense, matrix.packed});
    if (matrix.operand && !direct) emit(op::Narrow{dense, matrix.operand});
  }

  const Layout& layout;
  Planner& planner;

 private:
  Segment* segment_;
};

}  // namespace spikefit
