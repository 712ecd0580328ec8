#include "backend/cuda/fire.cuh"
#include "backend/cuda/norm.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

// An item is a token. It reads x twice, the second time from the cache.
template <Format F, typename Neuron>
struct NormalizeAndFire {
  using Team = OneWarp<OfEachStep>;
  Floats x;
  Floats bias;  // Pending; may be absent.
  NeuronLayer<F, Neuron> layer;
  Numbers<F> normalized;
  Floats inverse_rms;

  Items items() const { return {x.rows / layer.time_steps}; }
  Cost cost() const { return {bytes_of(x, normalized, inverse_rms, layer.spikes, layer.margins)}; }

  __device__ void operator()(int token, int /*part*/, OfEachStep& inverse) const {
    for (int step = 0; step < layer.time_steps; ++step) {
      const int row = token * layer.time_steps + step;
      const float value =
          inverse_rms_of(x.columns, [&](int octet) { return load(x, row, octet) + load_bias(bias, octet); });
      if (lane() == 0) inverse.at[step] = value;
      if (lane() == 0 && inverse_rms) *inverse_rms.row<float>(row) = value;
    }
    sync_warp();
    for (int octet = lane(); octet < padded_octets(x); octet += kWarp) {
      const Octet added = load_bias(bias, octet);
      layer.fire(token, octet, x, [&](int row, int step, const Octet& stored) {
        const Octet values = inverse.at[step] * (stored + added);
        if (normalized) store(normalized, row, octet, values);
        return values;
      });
    }
  }
};

}  // namespace

void queue(const Context& context, const op::Encode& op, const Tensor& scratch) {
  check_time_steps(op.neurons);
  op::Neurons unshifted = op.neurons;
  unshifted.spikes.offset = scratch.offset;
  with_layer(context, unshifted, [&]<Format F, typename Neuron>(const NeuronLayer<F, Neuron>& layer) {
    launch(context, NormalizeAndFire<F, Neuron>{context[op.x], context[context.fusion.pending_bias], layer,
                                                context[op.norm.values], context[op.norm.inverse_rms]});
  });
  queue_shift(context, op, unshifted.spikes);
}

}  // namespace spikefit::cuda
