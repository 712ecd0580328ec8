// Attention in fp32, for any head size, and for generation. A warp takes one row's head. Each lane scores one of 32
// other rows, and then adds up one octet of channels over all of them.

#include "backend/cuda/attention.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

struct LaneWeights {
  float first[kWarp];
  float second[kWarp];
};

// An item is a slab of one row's head: up to 32 octets. Operands are F.
template <Format F>
struct HeadRow {
  const AttentionViews& views;
  int octet;
  int head;
  int row;
  Scoring score;

  static Items items(const AttentionViews& views) { return {views.read.rows, views.heads * slabs(views)}; }
  SPIKEFIT_HOST_DEVICE static int slabs(const AttentionViews& views) { return (views.head_size - 1) / (8 * kWarp) + 1; }

  __device__ HeadRow(const AttentionViews& all, int own_row, int part)
      : views(all),
        octet(part % slabs(all) * kWarp + lane()),
        head(part / slabs(all)),
        row(own_row),
        score(all.scoring(head)) {}

  __device__ bool inside() const { return 8 * octet < views.head_size; }
  __device__ int position() const { return row / views.time_steps % views.seq_len; }
  __device__ float& statistic(const Floats& of, int of_row) const { return of.row<float>(of_row)[head]; }
  __device__ Numbers<F> channels(const View& view, Role role = Role::query) const {
    return view.part(views.column(role, head), views.head_size);
  }

  // Where spikes are bits: up to `count` of the head's, from its channel `first` on.
  __device__ uint32_t spikes(int of_row, Role role, int first, int count) const {
    const int column = views.column(role, head) + first;
    const int taken = std::min(count, views.head_size - first);
    const int shift = column % 32;
    const uint32_t* words = views.qkv.row<uint32_t>(of_row) + column / 32;
    const uint64_t both = shift + taken > 32 ? uint64_t{words[1]} << 32 | words[0] : words[0];
    return static_cast<uint32_t>(both >> shift & ((uint64_t{1} << taken) - 1));
  }

  // An octet of the head, as it is stored.
  __device__ Octet stored(int of_row, Role role, int of_octet) const {
    if (coding_in(views.qkv) == Coding::spikes) return Bits{spikes(of_row, role, 8 * of_octet, 8)}.unpack();
    const View own = views.qkv.part(views.column(role, head), views.head_size);
    if (coding_in(views.qkv) == Coding::counts) return load(Numbers<Format::i8>(own), of_row, of_octet);
    return load(Numbers<F>(own), of_row, of_octet);
  }

  __device__ float score_of(int query, int lag) const {
    const int key = query - lag * views.time_steps;
    float product = 0;
    if (coding_in(views.qkv) == Coding::spikes) {
      for (int first = 0; first < views.head_size; first += 32) {
        product +=
            static_cast<float>(count_bits(spikes(query, Role::query, first, 32) & spikes(key, Role::key, first, 32)));
      }
    } else {
      for (int each = 0; 8 * each < views.head_size; ++each) {
        product += dot(stored(query, Role::query, each), stored(key, Role::key, each));
      }
    }
    return fmaf(score.per_match, product, -score.per_lag * static_cast<float>(lag));
  }

  __device__ float weight(int query, int lag) const {
    return exp2f(score_of(query, lag) - statistic(views.log_sums, query));
  }

  __device__ float weight_gradient(int query, int lag) const {
    const Numbers<F> gradient = channels(views.read_gradient);
    float sum = 0;
    for (int each = 0; each < gradient.octets(); ++each) {
      sum += dot(load(gradient, query, each), stored(query - lag * views.time_steps, Role::value, each));
    }
    return views.unit * sum;
  }

  // The sum over 32 lags from `first`, up to `lags`, of weights[lag - first] * values(lag).
  template <typename Values>
  __device__ Octet weighted(const float* weights, int first, int lags, const Values& values) const {
    Octet sum;
    for (int lag = first; inside() && lag < lags && lag < first + kWarp; ++lag)
      sum += weights[lag - first] * values(lag);
    return sum;
  }
};

template <Format F>
struct AttendByRow {
  using Team = OneWarp<LaneWeights>;
  AttentionViews views;
  const int32_t* generated;  // Generation: the one position that is read.

  Items items() const { return HeadRow<F>::items(views); }
  Cost cost() const { return views.forward_cost(); }

  __device__ void operator()(int row, int part, LaneWeights& weights) const {
    const HeadRow<F> at(views, row, part);
    const int position = generated != nullptr ? *generated : at.position();
    const int query = generated != nullptr ? position * views.time_steps + at.row : at.row;
    const int lags = std::min(position + 1, at.score.reach);
    // A query's score with itself is at least 0, so the running maximum can start there.
    float best = 0;
    float total = 0;
    Octet sum;
    for (int first = 0; first < lags; first += kWarp) {
      const float score = first + lane() < lags ? at.score_of(query, first + lane()) : -HUGE_VALF;
      const float top = fmaxf(best, warp_max(score));
      const float kept = exp2f(best - top);
      best = top;
      weights.first[lane()] = exp2f(score - top);
      total = kept * total + weights.first[lane()];
      sync_warp();
      sum = kept * sum + at.weighted(weights.first, first, lags, [&](int lag) {
        return at.stored(query - lag * views.time_steps, Role::value, at.octet);
      });
      sync_warp();
    }
    total = warp_sum(total);
    for (int i = 0; i < 8; ++i) sum[i] = views.unit * sum[i] / total;
    store(at.channels(views.read), at.row, at.octet, sum);
    if (at.octet == 0 && views.log_sums) at.statistic(views.log_sums, at.row) = best + log2f(total);
  }
};

template <Format F>
struct QueryGradientByRow {
  using Team = OneWarp<LaneWeights>;
  AttentionViews views;

  Items items() const { return HeadRow<F>::items(views); }
  Cost cost() const { return views.query_cost(); }

  __device__ void operator()(int row, int part, LaneWeights& weights) const {
    const HeadRow<F> at(views, row, part);
    const int lags = std::min(at.position() + 1, at.score.reach);
    float mean = 0;
    for (int octet = lane(); 8 * octet < views.head_size; octet += kWarp) {
      mean += dot(load(at.channels(views.read), row, octet), load(at.channels(views.read_gradient), row, octet));
    }
    mean = warp_sum(mean);
    if (at.octet == 0) at.statistic(views.means, row) = mean;

    Octet sum;
    for (int first = 0; first < lags; first += kWarp) {
      const int own = first + lane();
      if (own < lags) weights.first[lane()] = at.weight(at.row, own) * (at.weight_gradient(at.row, own) - mean);
      sync_warp();
      sum += at.weighted(weights.first, first, lags,
                         [&](int lag) { return at.stored(at.row - lag * views.time_steps, Role::key, at.octet); });
      sync_warp();
    }
    store(at.channels(views.qkv_gradient, Role::query), at.row, at.octet, at.score.to_gradient * sum);
  }
};

template <Format F>
struct KeyGradientByRow {
  using Team = OneWarp<LaneWeights>;
  AttentionViews views;

  Items items() const { return HeadRow<F>::items(views); }
  Cost cost() const { return views.key_cost(); }

  __device__ void operator()(int row, int part, LaneWeights& weights) const {
    const HeadRow<F> at(views, row, part);
    const int lags = std::min(views.seq_len - at.position(), at.score.reach);
    const auto query = [&](int lag) { return at.row + lag * views.time_steps; };
    const Numbers<F> read_gradient = at.channels(views.read_gradient);
    Octet key_sum;
    Octet value_sum;
    for (int first = 0; first < lags; first += kWarp) {
      if (const int own = first + lane(); own < lags) {
        const float weight = at.weight(query(own), own);
        weights.first[lane()] = weight * (at.weight_gradient(query(own), own) - at.statistic(views.means, query(own)));
        weights.second[lane()] = weight;
      }
      sync_warp();
      key_sum += at.weighted(weights.first, first, lags,
                             [&](int lag) { return at.stored(query(lag), Role::query, at.octet); });
      value_sum +=
          at.weighted(weights.second, first, lags, [&](int lag) { return load(read_gradient, query(lag), at.octet); });
      sync_warp();
    }
    store(at.channels(views.qkv_gradient, Role::key), at.row, at.octet, at.score.to_gradient * key_sum);
    store(at.channels(views.qkv_gradient, Role::value), at.row, at.octet, value_sum);
  }
};

// A float for each row and head, in this buffer, if there is one.
View head_statistics(const Context& context, const Tensor& buffer, const Tensor& read, const op::Heads& heads) {
  return buffer ? context[Tensor{buffer.offset, read.rows, heads.count}] : View{};
}

template <typename Operation>
AttentionViews views_of(const Context& context, const Operation& op) {
  return {.qkv = context[op.qkv],
          .read = context[op.read],
          .log_sums = head_statistics(context, op.saved, op.read, op.heads),
          .heads = static_cast<int>(op.heads.count),
          .head_size = static_cast<int>(op.read.columns / op.heads.count),
          .seq_len = static_cast<int>(op.heads.seq_len),
          .time_steps = static_cast<int>(op.heads.time_steps),
          .unit = op.heads.unit};
}

bool suits_tiles(const AttentionViews& views) {
  for (const View& view : {views.qkv, views.read, views.read_gradient, views.qkv_gradient}) {
    if (view && !view.aligned) return false;
  }
  return views.read.format != Format::f32 && views.head_size % 8 == 0 && views.head_size <= 128;
}

void check_read(const Context& context, const Tensor& read) {
  if (!read || context.format_of(read) != context.operand)
    throw std::logic_error("Attention's read is not an operand.");
}

}  // namespace

void queue(const Context& context, const op::Attention& op, const Tensor& /*scratch*/) {
  check_read(context, op.read);
  const AttentionViews views = views_of(context, op);
  if (!op.position && suits_tiles(views)) return queue_tiled_read(context, views);
  context.with_operand([&]<Format F>() { launch(context, AttendByRow<F>{views, context.at<int32_t>(op.position)}); });
}

void queue(const Context& context, const op::AttentionBackward& op, const Tensor& scratch) {
  check_read(context, op.read);
  AttentionViews views = views_of(context, op);
  views.read_gradient = context[op.read_gradient];
  views.qkv_gradient = context[op.qkv_gradient];
  views.means = head_statistics(context, scratch, op.read, op.heads);
  if (suits_tiles(views)) {
    queue_tiled_query_gradient(context, views);
    return queue_tiled_key_gradient(context, views);
  }
  context.with_operand([&]<Format F>() {
    launch(context, QueryGradientByRow<F>{views});
    launch(context, KeyGradientByRow<F>{views});
  });
}

}  // namespace spikefit::cuda
