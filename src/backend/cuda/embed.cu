#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/sums.h"

namespace spikefit::cuda {
namespace {

// An item is a token's octet.
struct LookUpTokens {
  using Team = OneThread;
  Tokens tokens;
  View table;
  View x;
  int64_t time_steps;

  __device__ void operator()(int64_t item) const {
    const int64_t token = item / x.octets();
    const int64_t octet = item % x.octets();
    const Octet values = load(table, tokens.input(token), octet);
    for (int64_t step = 0; step < time_steps; ++step) store(x, token * time_steps + step, octet, values);
  }
};

// An item is a token of the chunk, whose own gradient this gathers.
struct GatherTokenGradients {
  using Team = OneWarp<>;
  Tokens tokens;
  int64_t first_token;
  int64_t time_steps;
  View table;
  const float* mix;
  View x_gradient;
  View readout_gradient;
  View gradients;
  int32_t* ids;
  float* mix_terms;

  __device__ void operator()(int64_t item) const {
    const int64_t token = first_token + item;
    const int32_t id = tokens.input(token);
    float term = 0;
    for (int64_t octet = lane(); octet < table.octets(); octet += kWarp) {
      const Octet direct = load(readout_gradient, token, octet);
      term += dot(direct, load(table, id, octet));
      Octet sum = *mix * direct;
      for (int64_t step = 0; step < time_steps; ++step) sum += load(x_gradient, token * time_steps + step, octet);
      store(gradients, item, octet, sum);
    }
    term = warp_sum(term);
    if (lane() > 0) return;
    ids[item] = id;
    mix_terms[item] = term;
  }
};

// An item is 32 octets of a token of the chunk. The first token with each id adds up all that have it, in order.
struct AddToTableRows {
  using Team = OneWarp<>;
  View gradients;
  const int32_t* ids;
  View table_gradient;

  __device__ void operator()(int64_t item) const {
    const int64_t token = item % gradients.rows;
    const int64_t octet = item / gradients.rows * kWarp + lane();
    const bool inside = octet < gradients.octets();
    const int32_t id = ids[token];
    Octet sum;
    for (int64_t first = 0; first < gradients.rows; first += kWarp) {
      uint32_t same = ballot(first + lane() < gradients.rows && ids[first + lane()] == id);
      for (; same != 0; same &= same - 1) {
        const int64_t other = first + count_bits(~same & (same - 1));
        if (other < token) return;
        if (inside) sum += load(gradients, other, octet);
      }
    }
    if (inside) add_to(table_gradient, id, octet, sum);
  }
};

}  // namespace

void queue(const Context& context, const op::Embed& op, const Tensor& /*scratch*/) {
  const View x = context[op.x];
  launch(context, x.rows / op.time_steps * x.octets(),
         LookUpTokens{context[op.windows], context[op.table], x, op.time_steps});
}

void queue(const Context& context, const op::EmbedBackward& op, const Tensor& scratch) {
  const Staging room = staging(op).in(scratch);
  const int64_t tokens = op.readout_gradient.rows;
  for_each_chunk(tokens, room.first.rows, 1, [&](int64_t first, int64_t count) {
    const View gradients = context[room.first].slice(0, count).part(0, op.table.columns);
    auto* ids = context.at<int32_t>(room.second);
    const Tensor terms = room.second.view(count, count, 1);
    launch(context, count,
           GatherTokenGradients{context[op.windows], first, op.x_gradient.rows / tokens, context[op.table],
                                context.at<float>(op.mix), context[op.x_gradient], context[op.readout_gradient],
                                gradients, ids, context.at<float>(terms)});
    launch(context, count * divide_up(gradients.octets(), kWarp),
           AddToTableRows{gradients, ids, context[op.table_gradient]});
    queue_sum(context, context[terms], 1, context.at<float>(op.mix_gradient));
  });
}

}  // namespace spikefit::cuda
