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
  static constexpr int kMostTokens = 2048;
  // Loads come this many at a time, so that a common token does not wait for each of its rows in turn.
  static constexpr int kAtOnce = 8;
  struct Shared {
    uint16_t tokens[kMostTokens];
  };
  using Team = OneWarp<Shared>;
  Floats gradients;
  const int32_t* ids;
  Floats table_gradient;

  Items items() const { return {gradients.rows, slabs_of(gradients)}; }
  Cost cost() const { return {3 * gradients.bytes()}; }

  // Lists the tokens that have this one's id, and returns their number; or 0 if this one is not the first of them.
  __device__ int list_same(int token, Shared& same) const {
    int count = 0;
    for (int first = 0; first < gradients.rows; first += kAtOnce * kWarp) {
      bool matches[kAtOnce];
      for (int n = 0; n < kAtOnce; ++n) {
        const int other = first + n * kWarp + lane();
        matches[n] = other < gradients.rows && ids[other] == ids[token];
      }
#pragma unroll
      for (int n = 0; n < kAtOnce; ++n) {
        const uint32_t votes = ballot(matches[n]);
        if (votes != 0 && first + n * kWarp + count_bits(~votes & (votes - 1)) < token) return 0;
        if (matches[n]) same.tokens[count + count_bits(votes & ((1U << lane()) - 1))] = first + n * kWarp + lane();
        count += count_bits(votes);
      }
    }
    sync_warp();
    return count;
  }

  __device__ void operator()(int token, int slab, Shared& same) const {
    const int count = list_same(token, same), octet = slab * kWarp + lane();
    if (count == 0) return;
    Octet sum;
    for (int first = 0; first < count; first += kAtOnce) {
      Packed<Format::f32> rows[kAtOnce];
#pragma unroll
      for (int n = 0; n < kAtOnce; ++n) {
        if (first + n < count) rows[n] = fetch(gradients, same.tokens[first + n], octet);
      }
      for (const auto& row : rows) sum += row.unpack();
    }
    store(table_gradient, ids[token], octet, load(table_gradient, ids[token], octet) + sum);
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
  const int64_t capacity = std::min<int64_t>(room.first.rows, AddToTableRows::kMostTokens);
  for_each_chunk(tokens, capacity, 1, [&](int64_t first, int64_t count) {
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
