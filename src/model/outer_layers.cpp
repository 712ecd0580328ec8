#include "model/outer_layers.h"

#include "model/coding.h"

namespace spikefit {

OuterLayers::OuterLayers(Recorder& recorder, const Request& request, const Parameters& parameters,
                         const op::Windows& windows, int64_t tokens, bool learns)
    : recorder_(recorder),
      parameters_(parameters),
      windows_(windows),
      tokens_(tokens),
      learns_(learns),
      operand_(recorder.layout.formats().operand),
      x_(recorder.planner.take(Use::working, tokens * rows_per_token(request), request.d_model)) {
  recorder_.emit(op::Embed{windows_, parameters_.embedding, x_, rows_per_token(request)});
}

Tensor OuterLayers::read_out() {
  const Tensor hidden = recorder_.planner.take(Use::working, tokens_, x_.columns, operand_);
  if (learns_) norm_ = recorder_.take_norm(tokens_, x_.columns, DType::f32);
  recorder_.emit(op::Readout{windows_, parameters_.embedding, x_, parameters_.readout_mix, parameters_.readout_gain,
                             hidden, norm_});
  return hidden;
}

op::Stream OuterLayers::add_loss(const Tensor& hidden, float scale, const Tensor& loss, const Tensor& token_losses) {
  op::Loss head{windows_, hidden, parameters_.operand(parameters_.head), parameters_.head_bias, scale, loss};
  head.token_losses = token_losses;
  if (!learns_) {
    recorder_.emit(head);
    return {};
  }
  Planner& planner = recorder_.planner;
  head.hidden_gradient = hidden_gradient_ = planner.take(Use::working, hidden.rows, hidden.columns);
  head.weight_gradient = parameters_.gradient(parameters_.head);
  head.bias_gradient = parameters_.gradient(parameters_.head_bias);
  recorder_.emit(head);
  // Nothing reads the stream again, so its gradient takes its place.
  x_gradient_ = {x_.offset, x_.rows, x_.columns, recorder_.layout.formats().stream_gradient};
  const op::Stream stream{x_gradient_, operand_ == x_gradient_.type
                                           ? x_gradient_
                                           : planner.take(Use::working, x_.rows, x_.columns, operand_)};
  recorder_.emit(op::ReadoutBackward{hidden_gradient_, norm_, parameters_.readout_gain,
                                     parameters_.gradient(parameters_.readout_gain), stream});
  return stream;
}

void OuterLayers::embed_backward() {
  recorder_.emit(op::EmbedBackward{windows_, parameters_.embedding, parameters_.readout_mix, x_gradient_,
                                   hidden_gradient_, parameters_.gradient(parameters_.embedding),
                                   parameters_.gradient(parameters_.readout_mix)});
}

}  // namespace spikefit
