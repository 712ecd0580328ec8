#include "backend/cuda/fire.cuh"
#include "backend/cuda/norm.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

constexpr int kMostTimeSteps = 64;

struct OfEachStep {
  float at[kMostTimeSteps];
};

// An item is a token. Its second reading of x comes from the cache.
struct NormalizeAndFire {
  using Team = OneWarp<OfEachStep>;
  View x;
  Layer layer;
  View normalized;
  float* inverse_rms;

  __device__ void operator()(int64_t token, OfEachStep& inverse) const {
    for (int step = 0; step < layer.time_steps; ++step) {
      const int64_t row = token * layer.time_steps + step;
      const float value = inverse_rms_of(x.columns, [&](int64_t octet) { return load(x, row, octet); });
      if (lane() == 0) inverse.at[step] = value;
      if (lane() == 0 && inverse_rms != nullptr) inverse_rms[row] = value;
    }
    sync_warp();
    for (int64_t octet = lane(); octet < layer.spikes.pitch; octet += kWarp) {
      layer.fire(token, octet, [&](int64_t row, int step) {
        const Octet values = inverse.at[step] * load(x, row, octet);
        if (normalized) store(normalized, row, octet, values);
        return values;
      });
    }
  }
};

// An item is a byte of spikes. One byte can hold channels of two tokens, so the shift is a pass of its own.
struct ShiftSpikes {
  using Team = OneThread;
  View own;
  View shifted;
  View carry;
  int64_t seq_len;
  int64_t time_steps;

  __device__ void operator()(int64_t item) const {
    const int64_t row = item / own.pitch;
    const int64_t octet = item % own.pitch;
    const uint8_t now = own.row<uint8_t>(row)[octet];
    uint8_t before = 0;
    if (carry) {
      before = carry.row<uint8_t>(row)[octet];
      carry.row<uint8_t>(row)[octet] = now;
    } else if (row / time_steps % seq_len > 0) {
      before = own.row<uint8_t>(row - time_steps)[octet];
    }
    const uint32_t late = columns_below(own.columns / 2, octet);
    shifted.row<uint8_t>(row)[octet] = static_cast<uint8_t>((before & late) | (now & ~late));
  }
};

// An item is a token. The norm's gradient needs a sum over the row, so the neurons' gradient is computed twice.
struct BackThroughEncoder {
  using Team = OneWarp<OfEachStep>;
  View spike_gradient;
  Layer layer;
  int64_t seq_len;
  View normalized;
  const float* inverse_rms;
  StreamGradient stream;

  // Of the spikes that this row fired, wherever they landed.
  __device__ Octet gradient_of(int64_t row, int64_t octet, bool last_token) const {
    const uint32_t late = columns_below(spike_gradient.columns / 2, octet);
    Octet own;
    Octet next;
    if (late != 0xff) own = load(spike_gradient, row, octet);
    if (late != 0 && !last_token) next = load(spike_gradient, row + layer.time_steps, octet);
    for (int i = 0; i < 8; ++i) own[i] = (late >> i & 1) != 0 ? next[i] : own[i];
    return own;
  }

  __device__ void operator()(int64_t token, OfEachStep& products) const {
    const bool last_token = token % seq_len == seq_len - 1;
    // Lanes past the row's end read zeros, and take part in the sums.
    for (int64_t octet = lane(); octet - lane() < normalized.octets(); octet += kWarp) {
      layer.backward(
          token, octet, [&](int64_t row) { return gradient_of(row, octet, last_token); },
          [&](int64_t row, int step, const Octet& gradient) {
            const float sum = warp_sum(dot(gradient, load(normalized, row, octet)));
            if (lane() == 0) products.at[step] = octet == 0 ? sum : products.at[step] + sum;
          });
    }
    sync_warp();
    const float share = 1 / static_cast<float>(normalized.columns);
    const float unscale = 1 / stream.loss_scale;
    for (int64_t octet = lane(); octet < normalized.octets(); octet += kWarp) {
      layer.backward(
          token, octet, [&](int64_t row) { return gradient_of(row, octet, last_token); },
          [&](int64_t row, int step, const Octet& gradient) {
            const Octet added = norm_gradient(gradient, load(normalized, row, octet), share * products.at[step],
                                              unscale * inverse_rms[row]);
            stream.set(row, octet, load(stream.gradient, row, octet) + added);
          });
    }
  }
};

int64_t tokens_of(const Tensor& rows, const op::Neurons& neurons) {
  if (neurons.time_steps > kMostTimeSteps) {
    throw Error(ErrorKind::internal, "The encoder cannot take " + std::to_string(neurons.time_steps) + " time steps.");
  }
  return rows.rows / neurons.time_steps;
}

}  // namespace

void queue(const Context& context, const op::Encode& op, const Tensor& scratch) {
  op::Neurons unshifted = op.neurons;
  unshifted.spikes.offset = scratch.offset;
  const Layer layer(context, unshifted);
  launch(context, tokens_of(op.x, op.neurons),
         NormalizeAndFire{context[op.x], layer, context[op.norm.values], context.at<float>(op.norm.inverse_rms)});
  launch(context, op.neurons.spikes.bytes(),
         ShiftSpikes{layer.spikes, context[op.neurons.spikes], context[op.carry], op.seq_len, op.neurons.time_steps});
}

void queue(const Context& context, const op::EncodeBackward& op, const Tensor& /*scratch*/) {
  launch(context, tokens_of(op.spike_gradient, op.neurons),
         BackThroughEncoder{context[op.spike_gradient], Layer(context, op.neurons), op.seq_len, context[op.norm.values],
                            context.at<float>(op.norm.inverse_rms), StreamGradient(context, op.stream)});
}

}  // namespace spikefit::cuda
