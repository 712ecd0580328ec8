// The input gradients that go on through neurons. Both factors are rounded to bytes, with a scale for each row.

#include "backend/cuda/fire.cuh"
#include "backend/cuda/hopper/byte_product.cuh"
#include "backend/cuda/hopper/operations.h"

namespace spikefit::cuda::hopper {
namespace {

struct Scaled {
  Packed<Format::bf16> values;
  const Octet* scales;

  __device__ Octet unpack() const { return *scales * values.unpack(); }
};

template <bool Stepped>
struct BackThroughNeurons {
  NeuronGradient<Format::bf16, Stepped> layer;
  Numbers<Format::bf16> gradient;
  Floats partial;

  int64_t bytes() const { return bytes_of(gradient, layer, partial); }

  // Two threads ask for each row's margins.
  __device__ void prepare(int first_row, int slab) const {
    const int row = first_row + thread_in_block() / 2, column = slab * kTileColumns + thread_in_block() % 2 * 128;
    if (row >= gradient.rows || column >= gradient.columns) return;
    prefetch(layer.margins.template row<std::byte>(row) + (Stepped ? column : column / 8));
  }

  __device__ void operator()(const Result& result, const Octet& scales, BandSums& sums) const {
    const int octet = result.octet();
    Octet sum;
    if (octet < gradient.octets()) {
      result.each_token([&](int token) {
        layer.backward(
            token, octet, [&](int row) { return Scaled{fetch(result, row, octet), &scales}; },
            [&](int row, int, const Octet& values, const Scaled&) {
              gradient.row<Packed<Format::bf16>>(row)[octet] = Packed<Format::bf16>::of(values);
              sum += values;
            });
      });
    }
    sums.join(sum, partial, result.band, result.slab, [] { sync_first<BandSums::kThreads>(); });
  }
};

template <bool Stepped>
struct MultiplyAndGoBack : ByteProduct<BackThroughNeurons<Stepped>> {};

}  // namespace

bool queue(const Context& context, const op::InputGradient& op, const Tensor& scratch) {
  if (!takes(context, op.output_gradient, op.weights) || !op.neurons.margins) return false;
  const RoundedGradient room = rounded_gradient(op).in(scratch);
  const Bytes gradient = queue_round_rows(context, context[op.output_gradient], room.bytes);
  const Bytes weights = queue_round_rows(context, context[op.weights], context.workspace);
  const int64_t steps = op.neurons.time_steps;
  const View partial = context[room.partial].slice(0, divide_up(op.input_gradient.rows, kTileRows / steps * steps));
  with_layer_gradient(context, op.neurons, [&]<Format F, bool Stepped>(const NeuronGradient<F, Stepped>& layer) {
    if constexpr (F == Format::bf16) {
      launch_byte_product<MultiplyAndGoBack<Stepped>>(
          context, gradient, weights, steps, BackThroughNeurons<Stepped>{layer, context[op.input_gradient], partial});
    }
  });
  queue_add_bands(context, partial, 1, context.fusion.bias_gradient);
  return true;
}

}  // namespace spikefit::cuda::hopper
