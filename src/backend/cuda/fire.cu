#include "backend/cuda/fire.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/sums.cuh"

namespace spikefit::cuda {
namespace {

// An item is an octet of a token, the padding of the spikes included.
template <Format F, typename Neuron>
struct FireNeurons {
  using Team = OneThread;
  NeuronLayer<F, Neuron> layer;
  Numbers<F> current;
  Floats bias;

  Items items() const { return {current.rows / layer.time_steps, padded_octets(current)}; }
  Cost cost() const { return {bytes_of(current, bias, layer.spikes, layer.margins)}; }

  __device__ void operator()(int token, int octet) const {
    const Octet added = load_bias(bias, octet);
    layer.fire(token, octet, current, [&](int, int, const Octet& values) { return values + added; });
  }
};

// An item is a slab of a band of tokens.
template <Format F, bool Stepped>
struct BackThroughNeurons {
  using Team = BandBlock;
  NeuronGradient<F, Stepped> layer;
  Numbers<F> gradient;
  Floats partial;

  Items items() const { return {partial.rows, slabs_of(partial)}; }
  Cost cost() const { return {bytes_of(gradient, gradient, layer, partial)}; }

  __device__ void operator()(int band, int slab, BandSums& sums) const {
    sums.sum(partial, band, slab, gradient.rows / layer.time_steps, [&](int token, int octet) {
      Octet sum;
      layer.backward(
          token, octet, [&](int row) { return fetch(gradient, row, octet); },
          [&](int row, int, const Octet& result, const Packed<F>&) {
            store(gradient, row, octet, result);
            sum += result;
          });
      return sum;
    });
  }
};

}  // namespace

void queue_fire(const Context& context, const op::Neurons& neurons, const View& current, const Tensor& bias) {
  with_layer(context, neurons, [&]<Format F, typename Neuron>(const NeuronLayer<F, Neuron>& layer) {
    launch(context, FireNeurons<F, Neuron>{layer, current, context[bias]});
  });
}

void queue_fire_backward(const Context& context, const op::Neurons& neurons, const Tensor& gradient,
                         const Tensor& scratch) {
  const View partial = place_bands(context, bands(neurons, gradient), scratch, gradient.columns);
  with_layer_gradient(context, neurons, [&]<Format F, bool Stepped>(const NeuronGradient<F, Stepped>& layer) {
    launch(context, BackThroughNeurons<F, Stepped>{layer, context[gradient], partial});
  });
  queue_add_bands(context, partial, 1 / context.loss_scale, context.fusion.bias_gradient);
}

void queue(const Context& context, const op::Fire& op, const Tensor& /*scratch*/) {
  queue_fire(context, op.neurons, context[op.current], {});
}

void queue(const Context& context, const op::FireBackward& op, const Tensor& scratch) {
  queue_fire_backward(context, op.neurons, op.gradient, scratch);
}

}  // namespace spikefit::cuda
