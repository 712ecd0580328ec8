// A window is cut into stretches that run side by side. A first pass finds the trace that each stretch would leave if
// it began at zero, and the second pass starts each stretch from what the earlier ones left.

#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

constexpr int kStretch = kTraceStretch;
// What lies further back has decayed by (15/16)^512, under 1e-14.
constexpr int kStretchesRemembered = 8;

// An item is an octet of one stretch of a sequence. A sequence is one time step of one window.
template <Format F>
struct TraceStretches {
  using Team = OneThread;
  Numbers<F> values;
  Floats bias;  // Pending; may be absent.
  Floats ends;  // A row for each stretch but a sequence's last.
  Floats carry;
  int seq_len;
  int time_steps;
  bool reverse;
  bool first_pass;

  SPIKEFIT_HOST_DEVICE int with_ends() const { return (seq_len - 1) / kStretch; }
  SPIKEFIT_HOST_DEVICE int stretches() const { return with_ends() + (first_pass ? 0 : 1); }
  Items items() const { return {values.rows / seq_len, stretches() * values.octets()}; }
  Cost cost() const { return {first_pass ? values.bytes() / seq_len * kStretch * with_ends() : 2 * values.bytes()}; }

  __device__ void operator()(int sequence, int part) const {
    const int octet = part % values.octets();
    const int stretch = part / values.octets();
    Octet keep;
    Octet take;
    for (int i = 0; i < 8; ++i) {
      keep[i] = trace_keep(i);
      take[i] = sqrtf(1 - keep[i] * keep[i]);
    }

    Octet trace = carry ? load(carry, sequence, octet) : Octet{};
    if (!first_pass) {
      Octet kept = keep;
      for (int tokens = 1; tokens < kStretch; tokens *= 2) kept = kept * kept;
      for (int earlier = std::max(0, stretch - kStretchesRemembered); earlier < stretch; ++earlier) {
        trace = kept * trace + load(ends, sequence * with_ends() + earlier, octet);
      }
    }
    const Octet added = load_bias(bias, octet);
    const int first_row = sequence / time_steps * seq_len * time_steps + sequence % time_steps;
    const auto row_of = [&](int place) { return first_row + (reverse ? seq_len - 1 - place : place) * time_steps; };
    const int end = std::min(seq_len, (stretch + 1) * kStretch);
    Packed<F> ahead = fetch(values, row_of(stretch * kStretch), octet);
    for (int place = stretch * kStretch; place < end; ++place) {
      const Packed<F> now = ahead;
      if (place + 1 < end) ahead = fetch(values, row_of(place + 1), octet);
      trace = keep * trace + take * (now.unpack() + added);
      if (!first_pass) store(values, row_of(place), octet, trace);
    }
    if (first_pass) store(ends, sequence * with_ends() + stretch, octet, trace);
    if (carry) store(carry, sequence, octet, trace);
  }
};

}  // namespace

void queue(const Context& context, const op::Trace& op, const Tensor& scratch) {
  const Tensor ends{scratch.offset, op.values.rows / kTraceStretch, op.values.columns};
  context.with_operand([&]<Format F>() {
    for (const bool first_pass : {true, false}) {
      launch(context, TraceStretches<F>{context[op.values], context[context.fusion.pending_bias], context[ends],
                                        context[op.carry], static_cast<int>(op.seq_len),
                                        static_cast<int>(op.time_steps), op.reverse, first_pass});
    }
  });
}

}  // namespace spikefit::cuda
