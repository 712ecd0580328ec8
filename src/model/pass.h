#pragma once

#include "model/recorder.h"

namespace spikefit {

// A layer of neurons, as the firing rates and the raster list them.
struct SpikeLayer {
  int64_t block;
  std::string_view name;
  Tensor spikes;
  double fan_out = 0;  // The connections that one spike reaches.
};

inline constexpr int64_t kMaxSpikeLayersPerBlock = 5;

// What generation keeps of a block from one token to the next. Parts that its architecture lacks are absent.
struct BlockMemory {
  Tensor attention_carry, cache, feed_carry, trace;
};

struct Encoded {
  op::Neurons neurons;
  op::Norm norm;
};

struct Attended {
  op::Neurons neurons;
  Tensor saved;
};

// The layers of the blocks, for some windows: each call records its operations and takes its buffers. What a
// forward call returns stays live until the caller's scope ends.
class Pass {
 public:
  struct Setup {
    Tensor x;  // The residual stream.
    int64_t seq_len = 1;
    bool learns = false;  // A backward pass follows.
    Tensor spike_counts;  // i64, a row for each SpikeLayer; may be absent.
    Tensor position;      // Generation only.
  };

  // How many bytes after a matrix, or after a bias, its gradient lies.
  struct GradientPlaces {
    int64_t weights = 0, biases = 0;
  };

  Pass(Recorder& recorder, const Request& request, const Setup& setup);

  Planner& planner() const { return recorder_.planner; }
  std::vector<SpikeLayer>& spike_layers() { return spike_layers_; }
  void enter_block(int64_t number) { block_ = number; }

  Encoded encode(std::string_view name, const Tensor& carry);
  op::Neurons linear_fire(std::string_view name, const Layer& layer, const op::Neurons& input);
  Attended attend(std::string_view name, const op::Neurons& qkv, const Tensor& cache);
  op::Neurons trace_fire(std::string_view name, const Layer& layer, const op::Neurons& input, const Tensor& carry);
  void add_to_stream(const Layer& layer, const op::Neurons& input);

  // Call it before a block's backward pass.
  void turn_back(const op::Stream& stream, const GradientPlaces& places);
  // Each of these takes the gradient of a layer's output, and returns that of its input.
  const Tensor& stream_gradient() const { return stream_.operand; }
  // To the input's spikes, or on through its neurons to their current.
  Tensor linear_backward(const Layer& layer, const Encoded& input, const Tensor& gradient);
  Tensor linear_backward(const Layer& layer, const op::Neurons& input, const Tensor& gradient);
  // To the current of `qkv`.
  Tensor attend_backward(const op::Neurons& qkv, const Attended& attended, const Tensor& gradient);
  Tensor trace_backward(const Tensor& gradient);
  // Adds to the stream's gradient.
  void encode_backward(const Encoded& encoded, const Tensor& gradient);

 private:
  op::Neurons take_neurons(int64_t channels, float gain);
  void list(std::string_view name, const op::Neurons& neurons);
  op::Matrix matrix(const Layer& layer, Direction direction);
  Tensor matrix_backward(const Layer& layer, const Tensor& input, const op::Neurons& neurons, const Tensor& gradient);

  Recorder& recorder_;
  const Request& request_;
  Setup setup_;
  Formats formats_;
  int64_t rows_;
  op::Heads heads_;
  op::Stream stream_;
  GradientPlaces places_;
  int64_t block_ = 0;
  std::vector<SpikeLayer> spike_layers_;
};

}  // namespace spikefit
