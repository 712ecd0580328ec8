#include "model/slices.h"

#include <algorithm>

#include "model/parameters.h"

namespace spikefit {
namespace {

constexpr int64_t kWidestOnTracks = 256;
constexpr int64_t kLongestOnTracks = 128;  // Longer windows would keep more tokens in memory than a shared slice does.

int64_t batch_of(const Spec& spec) { return spec.request.batch_size / spec.ranks; }

int64_t micro_batch_of(const Spec& spec) {
  return std::min(batch_of(spec), spec.request.micro_batch_size.value_or(batch_of(spec)));
}

// Whether this many windows keep the threads busy for four fifths of the time, a window to a track.
bool fills(int64_t windows, int64_t tracks, int64_t threads) {
  return 5 * windows >= 4 * threads * divide_up(windows, tracks);
}

}  // namespace

int64_t track_gradient_bytes(const Spec& spec) {
  const int64_t d = spec.request.d_model;
  int64_t bytes = 0;
  for (const LayerKind& kind : layer_kinds(spec.request.architecture)) {
    for (const int64_t floats : {kind.outputs * d * fan_in_of(spec.request, kind.inputs * d), kind.outputs * d}) {
      bytes += round_up(4 * floats, Planner::kAlignment);
    }
  }
  return (spec.threads - 1) * spec.request.num_blocks * bytes;
}

Slices::Slices(const Spec& spec, const Layout& layout, int64_t tracks) : batch(batch_of(spec)) {
  const Request& request = spec.request;
  // A sparse model's slices are longer, since each expands every matrix again.
  const int64_t stretch = request.architecture == Architecture::sparse_event_memory ? 3 : 1;
  track_tokens = std::min(micro_batch_of(spec) / tracks * request.seq_len,
                          std::max(request.seq_len, stretch * layout.slice_tokens(request.d_model)));
  const int64_t share = divide_up(batch, tracks), turns = divide_up(share, track_tokens / request.seq_len);
  windows = std::min(batch, tracks * divide_up(share, turns));  // As even as slices can be.
}

std::optional<TrackedSpec> largest_on_tracks(Spec spec) {
  const int64_t tracks = std::min<int64_t>(spec.threads, micro_batch_of(spec));
  if (spec.request.device == Device::cuda || spec.purpose == Purpose::generation) return {};
  if (tracks == 1 || !fills(tracks, tracks, spec.threads)) return {};
  spec.request.d_model = std::min(spec.request.d_model, kWidestOnTracks);
  spec.request.seq_len = std::min(spec.request.seq_len, kLongestOnTracks);
  return TrackedSpec{std::move(spec), tracks};
}

int64_t tracks_of(const Spec& spec) {
  if (spec.request.d_model > kWidestOnTracks || spec.request.seq_len > kLongestOnTracks) return 1;
  if (spec.purpose == Purpose::training && track_gradient_bytes(spec) > kTrackGradientBytes) return 1;
  const auto tracked = largest_on_tracks(spec);
  return tracked && fills(batch_of(spec), tracked->tracks, spec.threads) ? tracked->tracks : 1;
}

}  // namespace spikefit
