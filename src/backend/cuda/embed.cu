#include "backend/cuda/operations.h"
#include "backend/cuda/sums.cuh"

namespace spikefit::cuda {
namespace {

// An item is an octet of a token.
struct LookUpTokens {
  using Team = OneThread;
  Tokens tokens;
  Floats table;
  Floats x;
  int time_steps;

  Items items() const { return {x.rows / time_steps, x.octets()}; }
  Cost cost() const { return {bytes_of(x, table.slice(0, x.rows / time_steps))}; }

  __device__ void operator()(int token, int octet) const {
    const Octet values = load(table, tokens.input(token), octet);
    for (int step = 0; step < time_steps; ++step) store(x, token * time_steps + step, octet, values);
  }
};

// An item is a token of the chunk. It adds up that token's own gradient, and its term of the mix's gradient.
template <Format F>
struct GatherTokenGradients {
  using Team = OneWarp<>;
  Tokens tokens;
  int first_token;
  int time_steps;
  Floats table;
  const float* mix;
  Numbers<F> x_gradient;
  float unscale;
  Floats readout_gradient;
  Floats gradients;
  int32_t* ids;
  float* mix_terms;

  Items items() const { return {gradients.rows}; }
  Cost cost() const { return {3 * gradients.bytes() + x_gradient.slice(0, gradients.rows * time_steps).bytes()}; }

  __device__ void operator()(int item, int /*part*/) const {
    const int token = first_token + item;
    const int32_t id = tokens.input(token);
    float term = 0;
    for (int octet = lane(); octet < table.octets(); octet += kWarp) {
      const Octet direct = load(readout_gradient, token, octet);
      term += dot(direct, load(table, id, octet));
      Octet sum;
      for (int step = 0; step < time_steps; ++step) sum += load(x_gradient, token * time_steps + step, octet);
      store(gradients, item, octet, unscale * sum + *mix * direct);
    }
    term = warp_sum(term);
    if (lane() > 0) return;
    ids[item] = id;
    mix_terms[item] = term;
  }
};

// An item is a slab of a token of the chunk. The first token with each id adds up all that have it, in order.
struct AddToTableRows {
  using Team = OneWarp<>;
  Floats gradients;
  const int32_t* ids;
  Floats table_gradient;

  Items items() const { return {slabs_of(gradients), gradients.rows}; }
  Cost cost() const { return {3 * gradients.bytes()}; }

  __device__ void operator()(int slab, int token) const {
    const int octet = slab * kWarp + lane();
    const int32_t id = ids[token];
    Octet sum;
    for (int first = 0; first < gradients.rows; first += kWarp) {
      uint32_t same = ballot(first + lane() < gradients.rows && ids[first + lane()] == id);
      for (; same != 0; same &= same - 1) {
        const int other = first + count_bits(~same & (same - 1));
        if (other < token) return;
        sum += load(gradients, other, octet);
      }
    }
    store(table_gradient, id, octet, load(table_gradient, id, octet) + sum);
  }
};

}  // namespace

void queue(const Context& context, const op::Embed& op, const Tensor& scratch) {
  queue(context, op::Clear{context.fusion.pending_bias}, scratch);
  launch(context, LookUpTokens{context[op.windows], context[op.table], context[op.x], static_cast<int>(op.time_steps)});
}

void queue(const Context& context, const op::EmbedBackward& op, const Tensor& scratch) {
  const Staging room = staging(op).in(scratch);
  const int64_t tokens = op.readout_gradient.rows;
  for_each_chunk(tokens, room.first.rows, 1, [&](int64_t first, int64_t count) {
    const View gradients = context[room.first].slice(0, count).part(0, op.table.columns);
    auto* ids = context.at<int32_t>(room.second);
    const Tensor terms{room.second.offset + 4 * count, count, 1};
    context.with_operand([&]<Format F>() {
      launch(context, GatherTokenGradients<F>{context[op.windows], static_cast<int>(first),
                                              static_cast<int>(op.x_gradient.rows / tokens), context[op.table],
                                              context.at<float>(op.mix), context[op.x_gradient], 1 / context.loss_scale,
                                              context[op.readout_gradient], gradients, ids, context.at<float>(terms)});
    });
    launch(context, AddToTableRows{gradients, ids, context[op.table_gradient]});
    queue_sum(context, context[terms], 1, context.at<float>(op.mix_gradient));
  });
}

}  // namespace spikefit::cuda
