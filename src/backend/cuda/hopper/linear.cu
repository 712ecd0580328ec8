// The forward products. Spikes and counts are exact as bytes, and the weights are rounded to them.

#include "backend/cuda/fire.cuh"
#include "backend/cuda/hopper/byte_product.cuh"
#include "backend/cuda/hopper/operations.h"

namespace spikefit::cuda::hopper {
namespace {

struct AddToStream {
  Floats stream;
  float unit;

  int64_t bytes() const { return 2 * stream.bytes(); }
  __device__ void prepare(int /*first_row*/, int /*slab*/) const {}

  // Each number gets one addition, so the order of the threads does not matter.
  __device__ void operator()(const Result& result, const Octet& scales, BandSums& /*sums*/) const {
    if (result.octet() >= stream.octets()) return;
    const Octet factors = unit * scales;
    result.each_token([&](int row) {
      const Octet terms = factors * fetch(result, row, 0).unpack();
      float* sums = stream.row<float>(row) + 8 * result.octet();
      add_to(sums, terms.values);
      add_to(sums + 4, terms.values + 4);
    });
  }
};

template <typename Neuron>
struct Fire {
  NeuronLayer<Format::bf16, Neuron> layer;
  Floats bias;
  float unit;

  int64_t bytes() const { return bytes_of(bias, layer.spikes, layer.margins); }
  __device__ void prepare(int /*first_row*/, int /*slab*/) const {}

  __device__ void operator()(const Result& result, const Octet& scales, BandSums& /*sums*/) const {
    if (result.octet() >= padded_octets(layer.spikes)) return;
    const Octet factors = unit * scales, added = load_bias(bias, result.octet());
    result.each_token([&](int token) {
      layer.fire(token, result.octet(), result, [&](int, int, Octet values) {
        for (int i = 0; i < 8; ++i) values[i] = fmaf(factors[i], values[i], added[i]);
        return values;
      });
    });
  }
};

// The profile shows these names.
struct MultiplyAndAdd : ByteProduct<AddToStream> {};
template <typename Neuron>
struct MultiplyAndFire : ByteProduct<Fire<Neuron>> {};

}  // namespace

bool queue(const Context& context, const op::Linear& op, const Tensor& /*scratch*/) {
  if (!takes(context, op.input, op.matrix.operand) || !needs_unpacking(op.input) || !op.accumulate) return false;
  const Bytes weights = queue_round_columns(context, context[op.matrix.operand], context.workspace);
  launch_byte_product<MultiplyAndAdd>(context, {context[op.input]}, weights, 1,
                                      AddToStream{context[op.output], op.unit});
  return true;
}

bool queue(const Context& context, const op::LinearFire& op, const Tensor& /*scratch*/) {
  if (!takes(context, op.input, op.matrix.operand) || !needs_unpacking(op.input)) return false;
  return with_neuron(op.neurons.type, [&]<typename Neuron>(Neuron) {
    if constexpr (Neuron::kCoding != Coding::values) {
      const Bytes weights = queue_round_columns(context, context[op.matrix.operand], context.workspace);
      const Fire<Neuron> fire{{context, op.neurons}, context[op.matrix.bias], op.unit};
      launch_byte_product<MultiplyAndFire<Neuron>>(context, {context[op.input]}, weights, op.neurons.time_steps, fire);
    }
    return Neuron::kCoding != Coding::values;
  });
}

}  // namespace spikefit::cuda::hopper
