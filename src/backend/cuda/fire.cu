#include "backend/cuda/fire.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

// An item is a token's octet, padding included.
struct FireNeurons {
  using Team = OneThread;
  Layer layer;
  View current;

  __device__ void operator()(int64_t item) const {
    const int64_t octet = item % layer.spikes.pitch;
    layer.fire(item / layer.spikes.pitch, octet, [&](int64_t row, int) { return load(current, row, octet); });
  }
};

// An item is a token's octet.
struct BackThroughNeurons {
  using Team = OneThread;
  Layer layer;
  View gradient;

  __device__ void operator()(int64_t item) const {
    const int64_t octet = item % gradient.octets();
    layer.backward(
        item / gradient.octets(), octet, [&](int64_t row) { return load(gradient, row, octet); },
        [&](int64_t row, int, const Octet& result) { store(gradient, row, octet, result); });
  }
};

// An item is a run of words. Whole numbers add up alike in any order.
struct CountBits {
  using Team = OneWarp<>;
  static constexpr int64_t kRun = 1024;
  const uint32_t* words;
  int64_t count;
  unsigned long long* sum;

  __device__ void operator()(int64_t item) const {
    int bits = 0;
    const int64_t end = std::min(count, (item + 1) * kRun);
    for (int64_t word = item * kRun + lane(); word < end; word += kWarp) bits += count_bits(words[word]);
    const float total = warp_sum(static_cast<float>(bits));  // Exact: at most 2^15.
    if (lane() == 0) atomic_add(sum, static_cast<unsigned long long>(total));
  }
};

}  // namespace

void queue_fire(const Context& context, const Layer& layer, const View& current) {
  launch(context, current.rows / layer.time_steps * layer.spikes.pitch, FireNeurons{layer, current});
}

void queue_fire_backward(const Context& context, const Layer& layer, const View& gradient) {
  launch(context, gradient.rows / layer.time_steps * gradient.octets(), BackThroughNeurons{layer, gradient});
}

void queue(const Context& context, const op::Fire& op, const Tensor& /*scratch*/) {
  queue_fire(context, Layer(context, op.neurons), context[op.current]);
}

void queue(const Context& context, const op::FireBackward& op, const Tensor& /*scratch*/) {
  queue_fire_backward(context, Layer(context, op.neurons), context[op.gradient]);
}

void queue(const Context& context, const op::CountSpikes& op, const Tensor& /*scratch*/) {
  const int64_t words = op.spikes.bytes() / 4;
  launch(context, divide_up(words, CountBits::kRun),
         CountBits{context.at<uint32_t>(op.spikes), words, context.at<unsigned long long>(op.count)});
}

}  // namespace spikefit::cuda
