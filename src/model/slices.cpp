#include "model/slices.h"

#include <algorithm>

namespace spikefit {
namespace {

constexpr int64_t kWidestInLanes = 256;
constexpr int64_t kLongestInLanes = 256;

int64_t batch_of(const Spec& spec) { return spec.request.batch_size / spec.ranks; }

int64_t micro_batch_of(const Spec& spec) {
  return std::min(batch_of(spec), spec.request.micro_batch_size.value_or(batch_of(spec)));
}

// Whether this many windows keep the threads busy for three quarters of the time, a window to a lane.
bool fills(int64_t windows, int64_t lanes, int64_t threads) {
  return 4 * windows >= 3 * threads * divide_up(windows, lanes);
}

}  // namespace

Slices::Slices(const Spec& spec, const Layout& layout, int64_t lanes) : batch(batch_of(spec)) {
  const Request& request = spec.request;
  // A sparse model's slices are longer, since each expands every matrix again.
  const int64_t stretch = request.architecture == Architecture::sparse_event_memory ? 3 : 1;
  lane_tokens = std::min(micro_batch_of(spec) / lanes * request.seq_len,
                         std::max(request.seq_len, stretch * layout.slice_tokens(request.d_model)));
  const int64_t share = divide_up(batch, lanes), turns = divide_up(share, lane_tokens / request.seq_len);
  windows = std::min(batch, lanes * divide_up(share, turns));  // As even as slices can be.
}

std::optional<LanedSpec> largest_in_lanes(Spec spec) {
  const int64_t lanes = std::min<int64_t>(spec.threads, micro_batch_of(spec));
  if (spec.request.device == Device::cuda || spec.purpose == Purpose::generation) return {};
  if (lanes == 1 || !fills(lanes, lanes, spec.threads)) return {};
  spec.request.d_model = std::min(spec.request.d_model, kWidestInLanes);
  spec.request.seq_len = std::min(spec.request.seq_len, kLongestInLanes);
  return LanedSpec{std::move(spec), lanes};
}

int64_t lanes_of(const Spec& spec) {
  if (spec.request.d_model > kWidestInLanes || spec.request.seq_len > kLongestInLanes) return 1;
  const auto laned = largest_in_lanes(spec);
  return laned && fills(batch_of(spec), laned->lanes, spec.threads) ? laned->lanes : 1;
}

}  // namespace spikefit
