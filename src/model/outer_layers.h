#pragma once

#include "model/recorder.h"

namespace spikefit {

// What comes before and after the blocks, for one slice: the embedding, and the head with its loss. Each call records
// its operations and takes its buffers, which stay live until the caller's scope ends.
class OuterLayers {
 public:
  // Embeds the tokens. `learns` says that a backward pass follows.
  OuterLayers(Recorder& recorder, const Request& request, const Parameters& parameters, const op::Windows& windows,
              int64_t tokens, bool learns);

  // The residual stream.
  const Tensor& x() const { return x_; }
  // Returns the normalized mean over time steps, which the head reads.
  Tensor read_out();
  // loss += scale * the summed loss. Where it learns, it returns the stream's gradient.
  op::Stream add_loss(const Tensor& hidden, float scale, const Tensor& loss, const Tensor& token_losses = {});
  void embed_backward();

 private:
  Recorder& recorder_;
  const Parameters& parameters_;
  op::Windows windows_;
  int64_t tokens_;
  bool learns_;
  DType operand_;
  Tensor x_;
  op::Norm norm_;
  Tensor hidden_gradient_;
  Tensor x_gradient_;
};

}  // namespace spikefit
