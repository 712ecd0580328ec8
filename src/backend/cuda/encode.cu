#include "backend/cuda/fire.cuh"
#include "backend/cuda/norm.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/sums.cuh"

namespace spikefit::cuda {
namespace {

constexpr int kMostTimeSteps = 64;

struct OfEachStep {
  float at[kMostTimeSteps];
};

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

template <Format F>
struct ShiftedGradient {
  Packed<F> own;
  Packed<F> next;
  uint32_t late;

  __device__ Octet unpack() const { return blend(late, next, own).unpack(); }
};

// An item is a band of tokens, of which each warp takes one at a time. The norm's gradient needs a sum over the whole
// row first, so the neurons' gradient is computed twice.
template <Format F, bool Stepped>
struct BackThroughEncoder {
  struct Shared {
    BandSums sums;
    OfEachStep products[kBandWarps];
  };
  using Team = OneBlock<BandSums::kThreads, Shared>;
  Numbers<F> spike_gradient;
  NeuronGradient<F, Stepped> layer;
  int seq_len;
  Numbers<F> normalized;
  Floats inverse_rms;
  Numbers<F> stream;
  Floats partial;

  Items items() const { return {partial.rows}; }
  Cost cost() const { return {bytes_of(spike_gradient, layer, normalized, inverse_rms, stream, stream, partial)}; }

  template <typename Take>
  __device__ void backward(int token, int octet, const Take& take) const {
    const uint32_t late = columns_below(spike_gradient.columns / 2, octet);
    const bool has_next = late != 0 && token % seq_len != seq_len - 1;
    // The late spikes that this token fired landed on the next token's rows.
    const auto fetch_gradient = [&](int row) {
      return ShiftedGradient<F>{late != 0xff ? fetch(spike_gradient, row, octet) : Packed<F>{},
                                has_next ? fetch(spike_gradient, row + layer.time_steps, octet) : Packed<F>{}, late};
    };
    layer.backward(token, octet, fetch_gradient, take);
  }

  // For each of the token's rows: the sum of gradient * normalized. Lanes past the row's end read zeros.
  __device__ void sum_products(int token, OfEachStep& products) const {
    for (int octet = lane(); octet - lane() < normalized.octets(); octet += kWarp) {
      backward(token, octet, [&](int row, int step, const Octet& gradient) {
        const float sum = warp_sum(dot(gradient, load(normalized, row, octet)));
        if (lane() == 0) products.at[step] = octet == 0 ? sum : products.at[step] + sum;
      });
    }
    sync_warp();
  }

  // Returns the sum, over the token's rows, of what the stream then holds.
  __device__ Octet add_to_stream(int token, int octet, const OfEachStep& products) const {
    const float share = 1 / static_cast<float>(normalized.columns);
    Octet sum;
    backward(token, octet, [&](int row, int step, const Octet& gradient) {
      const Packed<F> before = fetch(stream, row, octet);
      const Octet added = norm_gradient(gradient, load(normalized, row, octet), share * products.at[step],
                                        *inverse_rms.row<float>(row));
      const Octet after = before.unpack() + added;
      store(stream, row, octet, after);
      sum += after;
    });
    return sum;
  }

  __device__ void operator()(int band, int /*part*/, Shared& shared) const {
    OfEachStep& products = shared.products[warp_in_block()];
    const int tokens = stream.rows / layer.time_steps;
    for (int first = band * kBandWarps; first < tokens; first += partial.rows * kBandWarps) {
      const int token = first + warp_in_block();
      if (token < tokens) sum_products(token, products);
      for (int slab = 0; slab < slabs_of(stream); ++slab) {
        const int octet = slab * kWarp + lane();
        const Octet sum = token < tokens && octet < stream.octets() ? add_to_stream(token, octet, products) : Octet{};
        shared.sums.join(sum, partial, band, slab, first > band * kBandWarps);
      }
    }
  }
};

void check_time_steps(const op::Neurons& neurons) {
  if (neurons.time_steps <= kMostTimeSteps) return;
  throw std::logic_error("The encoder cannot take " + std::to_string(neurons.time_steps) + " time steps.");
}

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

void queue(const Context& context, const op::EncodeBackward& op, const Tensor& scratch) {
  check_time_steps(op.neurons);
  const View partial = place_bands(context, bands(op), scratch, op.spike_gradient.columns);
  with_layer_gradient(context, op.neurons, [&]<Format F, bool Stepped>(const NeuronGradient<F, Stepped>& layer) {
    launch(context, BackThroughEncoder<F, Stepped>{context[op.spike_gradient], layer, static_cast<int>(op.seq_len),
                                                   context[op.norm.values], context[op.norm.inverse_rms],
                                                   stream_gradient(context, op.stream), partial});
  });
  queue_add_bands(context, partial, 1 / context.loss_scale, context.fusion.bias_gradient);
}

}  // namespace spikefit::cuda
