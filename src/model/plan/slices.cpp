#include "model/plan/slices.h"

#include <algorithm>

#include "memory/planner.h"
#include "model/coding.h"

namespace spikefit {
namespace {

int64_t batch_of(const Spec& spec) { return spec.request.batch_size / spec.ranks; }

int64_t micro_batch_of(const Spec& spec) {
  return std::min(batch_of(spec), spec.request.micro_batch_size.value_or(batch_of(spec)));
}

// Whether the threads are busy for four fifths of the time, when each track takes one of these windows at a time.
bool keeps_busy(int64_t windows, int64_t tracks, int64_t threads) {
  return 5 * windows >= 4 * threads * divide_up(windows, tracks);
}

// The size of one copy of the blocks' gradient.
int64_t gradient_copy_bytes(const Request& request) {
  int64_t bytes = 0;
  for (const LinearDeclaration& linear : block_of(request).linears) {
    for (const int64_t floats :
         {linear.outputs * (linear.fan_in > 0 ? linear.fan_in : linear.inputs), linear.outputs}) {
      bytes += round_up(4 * floats, Planner::kAlignment);
    }
  }
  return request.num_blocks * bytes;
}

}  // namespace

std::unique_ptr<Layout> layout_of(const Spec& spec, int threads) {
  const Precision precision = spec.request.precision;
  return spec.request.device == Device::cuda ? cuda_layout(precision) : cpu_layout(precision, threads);
}

int64_t tracks_of(const Spec& spec) {
  const Request& request = spec.request;
  const TrackLimits limits = layout_of(spec, spec.threads)->track_limits();
  if (spec.purpose == Purpose::generation || request.d_model > limits.d_model || request.seq_len > limits.seq_len) {
    return 1;
  }
  if (spec.purpose == Purpose::training && (spec.threads - 1) * gradient_copy_bytes(request) > limits.gradient_bytes) {
    return 1;
  }
  const int64_t tracks = std::min<int64_t>(spec.threads, micro_batch_of(spec));
  return keeps_busy(tracks, tracks, spec.threads) && keeps_busy(batch_of(spec), tracks, spec.threads) ? tracks : 1;
}

Slices::Slices(const Spec& spec, const BlockDefinition& block, const Layout& layout, int64_t tracks)
    : batch(batch_of(spec)) {
  const Request& request = spec.request;
  // The Layout reckons with a few rows for each token. With only one, a shared slice takes more tokens, to repay
  // reading a large model's weights. A track's model is small, and gains too little for the memory.
  const int64_t factor =
      std::max<int64_t>(block.slice_factor, coding_of(request) == Coding::spikes || tracks > 1 ? 1 : 4);
  track_tokens = std::min(micro_batch_of(spec) / tracks * request.seq_len,
                          std::max(request.seq_len, factor * layout.slice_tokens(request.d_model)));
  const int64_t share = divide_up(batch, tracks), turns = divide_up(share, track_tokens / request.seq_len);
  windows = std::min(batch, tracks * divide_up(share, turns));  // This makes the slices as even as they can be.
}

}  // namespace spikefit
