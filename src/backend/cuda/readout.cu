#include "backend/cuda/norm.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/sums.h"

namespace spikefit::cuda {
namespace {

// An item is a token.
struct ReadOut {
  using Team = OneWarp<>;
  Tokens tokens;
  int64_t time_steps;
  View table;
  View x;
  const float* mix;
  View gain;
  View hidden;
  View normalized;
  float* inverse_rms;

  __device__ void operator()(int64_t token) const {
    const int32_t id = tokens.input(token);
    const auto mixed = [&](int64_t octet) {
      Octet sum;
      for (int64_t step = 0; step < time_steps; ++step) sum += load(x, token * time_steps + step, octet);
      return 1 / static_cast<float>(time_steps) * sum + *mix * load(table, id, octet);
    };
    const float inverse = inverse_rms_of(x.columns, mixed);
    if (lane() == 0 && inverse_rms != nullptr) inverse_rms[token] = inverse;
    for (int64_t octet = lane(); octet < x.octets(); octet += kWarp) {
      const Octet values = inverse * mixed(octet);
      if (normalized) store(normalized, token, octet, values);
      store(hidden, token, octet, load(gain, 0, octet) * values);
    }
  }
};

// An item is a token.
struct BackThroughReadout {
  using Team = OneWarp<>;
  View gradient;
  View normalized;
  const float* inverse_rms;
  View gain;
  StreamGradient stream;
  int64_t time_steps;

  __device__ void operator()(int64_t token) const {
    const auto before_gain = [&](int64_t octet) { return load(gradient, token, octet) * load(gain, 0, octet); };
    float product = 0;
    for (int64_t octet = lane(); octet < gradient.octets(); octet += kWarp) {
      product += dot(before_gain(octet), load(normalized, token, octet));
    }
    const float mean = warp_sum(product) / static_cast<float>(gradient.columns);
    for (int64_t octet = lane(); octet < gradient.octets(); octet += kWarp) {
      const Octet result = norm_gradient(before_gain(octet), load(normalized, token, octet), mean, inverse_rms[token]);
      store(gradient, token, octet, result);
      const Octet share = 1 / static_cast<float>(time_steps) * result;
      for (int64_t step = 0; step < time_steps; ++step) stream.set(token * time_steps + step, octet, share);
    }
  }
};

}  // namespace

void queue(const Context& context, const op::Readout& op, const Tensor& /*scratch*/) {
  launch(context, op.hidden.rows,
         ReadOut{context[op.windows], op.x.rows / op.hidden.rows, context[op.table], context[op.x],
                 context.at<float>(op.mix), context.flat(op.gain), context[op.hidden], context[op.norm.values],
                 context.at<float>(op.norm.inverse_rms)});
}

void queue(const Context& context, const op::ReadoutBackward& op, const Tensor& scratch) {
  const View gradient = context[op.hidden_gradient];
  const View normalized = context[op.norm.values];
  queue_column_sums(context, scratch, gradient, normalized, 1, context.flat(op.gain_gradient));
  launch(context, gradient.rows,
         BackThroughReadout{gradient, normalized, context.at<float>(op.norm.inverse_rms), context.flat(op.gain),
                            StreamGradient(context, op.stream), op.stream.gradient.rows / gradient.rows});
}

}  // namespace spikefit::cuda
