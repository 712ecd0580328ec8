#include "backend/cuda/norm.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/sums.cuh"

namespace spikefit::cuda {
namespace {

// An item is a token.
template <Format F>
struct ReadOut {
  using Team = OneWarp<>;
  Tokens tokens;
  Floats table;
  Floats x;
  Floats bias;  // Pending; may be absent.
  const float* mix;
  Floats gain;
  Numbers<F> hidden;
  Floats normalized;
  Floats inverse_rms;

  Items items() const { return {hidden.rows}; }
  Cost cost() const { return {bytes_of(x, table.slice(0, hidden.rows), hidden, normalized, inverse_rms)}; }

  __device__ void operator()(int token, int /*part*/) const {
    const int32_t id = tokens.input(token);
    const int time_steps = x.rows / hidden.rows;
    const auto mixed = [&](int octet) {
      Octet sum;
      for (int step = 0; step < time_steps; ++step) sum += load(x, token * time_steps + step, octet);
      return 1 / static_cast<float>(time_steps) * sum + load_bias(bias, octet) + *mix * load(table, id, octet);
    };
    const float inverse = inverse_rms_of(x.columns, mixed);
    if (lane() == 0 && inverse_rms) *inverse_rms.row<float>(token) = inverse;
    for (int octet = lane(); octet < x.octets(); octet += kWarp) {
      const Octet values = inverse * mixed(octet);
      if (normalized) store(normalized, token, octet, values);
      store(hidden, token, octet, load(gain, 0, octet) * values);
    }
  }
};

// An item is a token.
template <Format F>
struct BackThroughReadout {
  using Team = OneWarp<>;
  Floats gradient;
  Floats normalized;
  Floats inverse_rms;
  Floats gain;
  Numbers<F> stream;
  float loss_scale;

  Items items() const { return {gradient.rows}; }
  Cost cost() const { return {bytes_of(gradient, gradient, normalized, inverse_rms, stream)}; }

  __device__ void operator()(int token, int /*part*/) const {
    const auto before_gain = [&](int octet) { return load(gradient, token, octet) * load(gain, 0, octet); };
    float product = 0;
    for (int octet = lane(); octet < gradient.octets(); octet += kWarp) {
      product += dot(before_gain(octet), load(normalized, token, octet));
    }
    const float mean = warp_sum(product) / static_cast<float>(gradient.columns);
    const int time_steps = stream.rows / gradient.rows;
    for (int octet = lane(); octet < gradient.octets(); octet += kWarp) {
      const Octet result =
          norm_gradient(before_gain(octet), load(normalized, token, octet), mean, *inverse_rms.row<float>(token));
      store(gradient, token, octet, result);
      const auto share = Packed<F>::of(loss_scale / static_cast<float>(time_steps) * result);
      for (int step = 0; step < time_steps; ++step) store(stream, token * time_steps + step, octet, share);
    }
  }
};

}  // namespace

void queue(const Context& context, const op::Readout& op, const Tensor& /*scratch*/) {
  context.with_operand([&]<Format F>() {
    launch(context, ReadOut<F>{context[op.windows], context[op.table], context[op.x],
                               context[context.fusion.pending_bias], context.at<float>(op.mix), context[op.gain],
                               context[op.hidden], context[op.norm.values], context[op.norm.inverse_rms]});
  });
}

void queue(const Context& context, const op::ReadoutBackward& op, const Tensor& scratch) {
  queue_column_sums(context, scratch, op.hidden_gradient, op.norm.values, 1, op.gain_gradient);
  context.with_operand([&]<Format F>() {
    launch(context,
           BackThroughReadout<F>{context[op.hidden_gradient], context[op.norm.values], context[op.norm.inverse_rms],
                                 context[op.gain], stream_gradient(context, op.stream), context.loss_scale});
  });
}

}  // namespace spikefit::cuda
