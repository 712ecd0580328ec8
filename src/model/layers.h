#pragma once

#include <optional>

#include "model/recorder.h"

namespace spikefit {

// A layer of neurons, as the firing rates and the raster list them. Neurons that do not spike are not listed.
struct SpikeLayer {
  int64_t block;
  std::string_view name;
  Tensor spikes;
};

// A part of a block that multiplies, as the operation counts list it.
struct CountedPart {
  enum class Kind {
    matrix,
    attention,  // Its products are made once for each key that a token can see.
    trace,      // It reads currents, not spikes, at each of a token's rows.
  };

  std::string_view name;
  Kind kind;
  int64_t products;             // For one row of real inputs.
  std::optional<size_t> input;  // The SpikeLayer that it reads, if its inputs are spikes.
};

inline constexpr int64_t kMaxSpikeLayersPerBlock = 5;

// What encode() saves for encode_backward().
struct Encoded {
  op::Neurons neurons;
  op::Norm norm;
};

// What attend() saves for attend_backward().
struct Attended {
  op::Neurons neurons;
  Tensor saved;
  Tensor read;  // Absent unless the Layout saves it.
};

// The layers that blocks are made of, for one pass over some windows. Each call records its operations and takes its
// buffers, and what it returns stays live until the caller's Planner::Scope ends. A call finds its matrix and its
// state by the names that the block has declared.
class Layers {
 public:
  struct Setup {
    Tensor x;  // The residual stream.
    int64_t seq_len = 1;
    bool learns = false;  // A backward pass follows.
    Tensor spike_counts;  // i64, a row for each SpikeLayer; may be absent.
    // For generation only: the token's position, and each block's declared state in turn.
    Tensor position;
    std::span<const Tensor> state;
    // For dropout only; op::Drop explains them.
    Tensor dropout_step;
    int64_t first_window = 0;
    int64_t windows_per_repeat = 0;
  };

  // How many bytes after a matrix, or after a bias, its gradient lies.
  struct GradientPlaces {
    int64_t weights = 0, biases = 0;
  };

  Layers(Recorder& recorder, const Request& request, const Parameters& parameters, const Setup& setup);

  Planner& planner() const { return recorder_.planner; }
  const std::vector<SpikeLayer>& spike_layers() const { return spike_layers_; }
  const std::vector<CountedPart>& counted_parts() const { return counted_parts_; }

  Backward record_block(int64_t number);
  void record_block_backward(int64_t number, const Backward& backward, const op::Stream& stream,
                             const GradientPlaces& places);

  // Fires on the normalized residual stream.
  Encoded encode(std::string_view name);
  // Fires on the matrix's output. The neurons take the matrix's name.
  op::Neurons linear_fire(std::string_view linear, const op::Neurons& input);
  // Fires on what attention reads.
  Attended attend(std::string_view name, const op::Neurons& qkv);
  // Fires on a decaying trace of the matrix's output.
  op::Neurons trace_fire(std::string_view name, std::string_view linear, const op::Neurons& input);
  // Dropout, in training. The layer that reads these neurons, and its backward pass, must be given the result.
  op::Neurons drop(op::Neurons neurons);
  void add_to_stream(std::string_view linear, const op::Neurons& input);

  // The gradient of what add_to_stream() added.
  const Tensor& stream_gradient() const { return stream_.operand; }

  // Each of these takes the gradient of a layer's output, and returns that of its input.
  Tensor linear_backward(std::string_view linear, const op::Neurons& input, const Tensor& gradient);
  Tensor neurons_backward(const op::Neurons& neurons, const Tensor& gradient);
  // The two above in one operation.
  Tensor linear_and_neurons_backward(std::string_view linear, const op::Neurons& input, const Tensor& gradient);
  // From the gradient of the read, before its neurons, to that of the spikes of `qkv`.
  Tensor attend_backward(const op::Neurons& qkv, const Attended& attended, const Tensor& gradient);
  Tensor trace_backward(const Tensor& gradient);
  // From the gradient of its spikes. It adds the result to the stream's gradient.
  void encode_backward(const Encoded& encoded, const Tensor& gradient);

 private:
  const Linear& find_linear(std::string_view name) const;
  Tensor find_state(std::string_view layer) const;
  op::Neurons take_neurons(int64_t channels, float gain);
  op::Neurons with_penalty(op::Neurons neurons) const;
  void add_spike_layer(std::string_view name, const op::Neurons& neurons);
  void count_part(std::string_view name, CountedPart::Kind kind, int64_t products, const Tensor& input);
  op::Matrix matrix_for(const Linear& linear, Direction direction);
  op::Matrix forward_matrix(const Linear& linear, const op::Neurons& input);
  Tensor matrix_backward(const Linear& linear, const op::Neurons& input, const op::Neurons& through,
                         const Tensor& gradient);

  Recorder& recorder_;
  const Request& request_;
  const Parameters& parameters_;
  Setup setup_;
  Formats formats_;
  int64_t rows_;
  op::Heads heads_;
  op::Stream stream_;
  bool stream_is_from_readout_ = false;  // Its gradient is then the same at each time step.
  GradientPlaces places_;
  int64_t block_ = 0;
  int64_t drops_ = 0;
  int64_t channels_ = 0;  // Of all layers of neurons so far.
  std::vector<SpikeLayer> spike_layers_;
  std::vector<CountedPart> counted_parts_;
};

}  // namespace spikefit
