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

// An item is up to 32 octets of one row's head.
struct HeadRow {
  const AttentionViews& views;
  int64_t octet;
  int64_t head;
  int64_t row;
  Scoring score;

  static int64_t items(const AttentionViews& views) { return views.read.rows * views.heads * slabs(views); }
  SPIKEFIT_HOST_DEVICE static int64_t slabs(const AttentionViews& views) {
    return divide_up(views.head_size, 8 * kWarp);
  }

  __device__ HeadRow(const AttentionViews& all, int64_t item)
      : views(all),
        octet(item % slabs(all) * kWarp + lane()),
        head(item / slabs(all) % all.heads),
        row(item / slabs(all) / all.heads),
        score(all, head) {}

  __device__ bool inside() const { return 8 * octet < views.head_size; }
  __device__ int position() const { return static_cast<int>(row / views.time_steps % views.seq_len); }
  __device__ int64_t statistic(int64_t of_row) const { return of_row * views.heads + head; }
  __device__ View channels(const View& view, Role role = Role::query) const {
    return view.part(views.column(role, head), views.head_size);
  }

  // Up to `count` spikes of the head, from its channel `first`, which it must have.
  __device__ uint32_t spikes(int64_t of_row, Role role, int64_t first, int count) const {
    const int64_t column = views.column(role, head) + first;
    const int taken = static_cast<int>(std::min<int64_t>(count, views.head_size - first));
    const int shift = static_cast<int>(column % 32);
    const uint32_t* words = views.qkv.row<uint32_t>(of_row) + column / 32;
    const uint64_t both = shift + taken > 32 ? uint64_t{words[1]} << 32 | words[0] : words[0];
    return static_cast<uint32_t>(both >> shift & ((uint64_t{1} << taken) - 1));
  }

  __device__ Octet own_spikes(int64_t of_row, Role role) const {
    return octet_of_spikes(spikes(of_row, role, 8 * octet, 8));
  }

  __device__ float score_of(int64_t query, int lag) const {
    const int64_t key = query - lag * views.time_steps;
    int matches = 0;
    for (int64_t first = 0; first < views.head_size; first += 32) {
      matches += count_bits(spikes(query, Role::query, first, 32) & spikes(key, Role::key, first, 32));
    }
    return score(static_cast<float>(matches), lag);
  }

  __device__ float weight(int64_t query, int lag) const {
    return exp2f(score_of(query, lag) - views.log_sums[statistic(query)]);
  }

  __device__ float weight_gradient(int64_t query, int lag) const {
    const View gradient = channels(views.read);
    float sum = 0;
    for (int64_t each = 0; each < gradient.octets(); ++each) {
      const uint32_t value = spikes(query - lag * views.time_steps, Role::value, 8 * each, 8);
      sum += dot(load(gradient, query, each), octet_of_spikes(value));
    }
    return sum;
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

struct AttendByRow {
  using Team = OneWarp<LaneWeights>;
  AttentionViews views;
  const int32_t* generated;  // Generation: the one position that is read.

  __device__ void operator()(int64_t item, LaneWeights& weights) const {
    const HeadRow at(views, item);
    const int position = generated != nullptr ? *generated : at.position();
    const int64_t query = generated != nullptr ? position * views.time_steps + at.row : at.row;
    const int lags = std::min(position + 1, at.score.reach);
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
        return at.own_spikes(query - lag * views.time_steps, Role::value);
      });
      sync_warp();
    }
    total = warp_sum(total);
    for (int i = 0; i < 8; ++i) sum[i] /= total;
    store(at.channels(views.read), at.row, at.octet, sum);
    if (at.octet == 0 && views.log_sums != nullptr) views.log_sums[at.statistic(at.row)] = best + log2f(total);
  }
};

struct QueryGradientByRow {
  using Team = OneWarp<LaneWeights>;
  AttentionViews views;

  __device__ void operator()(int64_t item, LaneWeights& weights) const {
    const HeadRow at(views, item);
    const int lags = std::min(at.position() + 1, at.score.reach);
    float mean = 0;
    for (int lag = lane(); lag < lags; lag += kWarp) mean += at.weight(at.row, lag) * at.weight_gradient(at.row, lag);
    mean = warp_sum(mean);
    if (at.octet == 0) views.means[at.statistic(at.row)] = mean;

    Octet sum;
    for (int first = 0; first < lags; first += kWarp) {
      const int own = first + lane();
      if (own < lags) weights.first[lane()] = at.weight(at.row, own) * (at.weight_gradient(at.row, own) - mean);
      sync_warp();
      sum += at.weighted(weights.first, first, lags,
                         [&](int lag) { return at.own_spikes(at.row - lag * views.time_steps, Role::key); });
      sync_warp();
    }
    store(at.channels(views.qkv_gradient, Role::query), at.row, at.octet, at.score.scale * sum);
  }
};

struct KeyGradientByRow {
  using Team = OneWarp<LaneWeights>;
  AttentionViews views;

  __device__ void operator()(int64_t item, LaneWeights& weights) const {
    const HeadRow at(views, item);
    const int lags = std::min(static_cast<int>(views.seq_len) - at.position(), at.score.reach);
    const auto query = [&](int lag) { return at.row + lag * views.time_steps; };
    const View read_gradient = at.channels(views.read);
    Octet key_sum;
    Octet value_sum;
    for (int first = 0; first < lags; first += kWarp) {
      if (const int own = first + lane(); own < lags) {
        const float weight = at.weight(query(own), own);
        weights.first[lane()] = weight * (at.weight_gradient(query(own), own) - views.means[at.statistic(query(own))]);
        weights.second[lane()] = weight;
      }
      sync_warp();
      key_sum +=
          at.weighted(weights.first, first, lags, [&](int lag) { return at.own_spikes(query(lag), Role::query); });
      value_sum +=
          at.weighted(weights.second, first, lags, [&](int lag) { return load(read_gradient, query(lag), at.octet); });
      sync_warp();
    }
    store(at.channels(views.qkv_gradient, Role::key), at.row, at.octet, at.score.scale * key_sum);
    store(at.channels(views.qkv_gradient, Role::value), at.row, at.octet, value_sum);
  }
};

// An item is a word.
struct AppendRows {
  using Team = OneThread;
  const uint32_t* words;
  int64_t count;
  uint32_t* cache;
  const int32_t* position;

  __device__ void operator()(int64_t word) const { cache[*position * count + word] = words[word]; }
};

AttentionViews views_of(const Context& context, const Tensor& qkv, const op::Heads& heads, const Tensor& read,
                        const Tensor& saved) {
  return {
      context[qkv],  context[read],   {}, context.at<float>(saved), nullptr, heads.count, read.columns / heads.count,
      heads.seq_len, heads.time_steps};
}

}  // namespace

void queue(const Context& context, const op::Append& op, const Tensor& /*scratch*/) {
  const int64_t words = op.rows.bytes() / 4;
  launch(context, words,
         AppendRows{context.at<uint32_t>(op.rows), words, context.at<uint32_t>(op.cache),
                    context.at<int32_t>(op.position)});
}

void queue(const Context& context, const op::Attention& op, const Tensor& /*scratch*/) {
  const AttentionViews views = views_of(context, op.qkv, op.heads, op.read, op.saved);
  if (context.mixed && !op.position && queue_tiled_attention(context, views)) return;
  launch(context, HeadRow::items(views), AttendByRow{views, context.at<int32_t>(op.position)});
}

void queue(const Context& context, const op::AttentionBackward& op, const Tensor& scratch) {
  AttentionViews views = views_of(context, op.qkv, op.heads, op.read_gradient, op.saved);
  views.qkv_gradient = context[op.qkv_gradient];
  views.means = context.at<float>(scratch);
  if (context.mixed && queue_tiled_attention_backward(context, views)) return;
  launch(context, HeadRow::items(views), QueryGradientByRow{views});
  launch(context, HeadRow::items(views), KeyGradientByRow{views});
}

}  // namespace spikefit::cuda
