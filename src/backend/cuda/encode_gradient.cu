#include "backend/cuda/fire.cuh"
#include "backend/cuda/norm.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/sums.cuh"

namespace spikefit::cuda {
namespace {

// All that one octet of a row needs, so that it can be fetched a time step ahead.
template <Format F>
struct Fetched {
  Packed<F> spike_gradient;
  Packed<F> normalized;
  Packed<F> stream;
  float inverse_rms;

  __device__ Octet unpack() const { return spike_gradient.unpack(); }
};

// An item is a band of tokens, and a group of their columns. The norm's gradient needs a sum over the whole row, so
// where a row has several groups, each item first goes through them all.
template <Format F, bool Stepped>
struct BackThroughEncoder {
  struct Shared {
    BandSums sums;
    RowSums rows;
    float products[kMostTimeSteps];
  };
  using Team = OneBlock<BandSums::kThreads, Shared>;
  static constexpr int kLeastBlocks = F == Format::f32 ? 2 : 3;
  Numbers<F> spike_gradient;
  NeuronGradient<F, Stepped> layer;
  int seq_len;
  Numbers<F> normalized;
  Floats inverse_rms;
  Numbers<F> stream;
  Floats partial;
  RowTeams teams{stream};

  Items items() const { return {partial.rows, teams.groups}; }
  Cost cost() const { return {bytes_of(spike_gradient, layer, normalized, inverse_rms, stream, stream, partial)}; }

  // Calls take(row, step, the gradient of the norm's output, Fetched). Past a row's end they are zeros, but for the
  // gradient.
  template <typename Take>
  __device__ void backward(int token, int octet, bool with_stream, const Take& take) const {
    const uint32_t late = columns_below(stream.columns / 2, octet);
    const bool has_next = token % seq_len != seq_len - 1;
    const auto fetch_row = [&](int row) {
      // The late spikes that this token fired landed on the next token's rows.
      Packed<F> gradient;
      if (late == 0 || has_next) gradient = fetch(spike_gradient, late == 0 ? row : row + layer.time_steps, octet);
      if (late != 0 && late != 0xff) gradient = blend(late, gradient, fetch(spike_gradient, row, octet));
      return Fetched<F>{gradient, fetch(normalized, row, octet), with_stream ? fetch(stream, row, octet) : Packed<F>{},
                        *inverse_rms.row<float>(row)};
    };
    layer.backward(token, octet, fetch_row, take);
  }

  // For each of the token's rows: the sum of gradient * normalized.
  __device__ void sum_products(int token, Shared& shared, int& turn) const {
    for (int group = 0; group < teams.groups; ++group) {
      backward(token, teams.octet(group), false, [&](int, int step, const Octet& gradient, const Fetched<F>& now) {
        const float sum = shared.rows.sum(dot(gradient, now.normalized.unpack()), teams, turn);
        if (thread_in_block() == 0) shared.products[step] = group == 0 ? sum : shared.products[step] + sum;
      });
    }
    sync_block();
  }

  __device__ void operator()(int band, int group, Shared& shared) const {
    const int tokens = stream.rows / layer.time_steps, octet = teams.octet(group);
    const float share = 1 / static_cast<float>(stream.columns);
    int turn = 0;
    Octet sum;
    for (int first = band * teams.count; first < tokens; first += partial.rows * teams.count) {
      // A thread with no token of its own goes through the motions, since the others wait for it.
      const bool writes = teams.own() < teams.count && first + teams.own() < tokens;
      const int token = writes ? first + teams.own() : first;
      if (teams.groups > 1) sum_products(token, shared, turn);
      backward(token, octet, writes, [&](int row, int step, const Octet& gradient, const Fetched<F>& now) {
        const Octet values = now.normalized.unpack();
        const float product =
            teams.groups > 1 ? shared.products[step] : shared.rows.sum(dot(gradient, values), teams, turn);
        if (!writes) return;
        const Octet after = now.stream.unpack() + norm_gradient(gradient, values, share * product, now.inverse_rms);
        store(stream, row, octet, after);
        sum += after;
      });
    }
    for (int warp = 0; warp < teams.warps; ++warp) {
      shared.sums.join(teams.warp() == warp ? sum : Octet{}, partial, band, group * teams.warps + warp);
    }
  }
};

}  // namespace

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
