// A window is cut into stretches that run side by side: a first pass finds what each would leave if it began at zero,
// and the second starts each from what the earlier ones left.

#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

// What lies further back has decayed by (15/16)^512, under 1e-14.
constexpr int64_t kStretchesRemembered = 8;

// An item is an octet of one stretch, of one window's time step.
struct TraceStretches {
  using Team = OneThread;
  View values;
  View ends;  // A row for each stretch but a sequence's last.
  View carry;
  int64_t seq_len;
  int64_t time_steps;
  bool reverse;
  bool first_pass;

  SPIKEFIT_HOST_DEVICE int64_t with_ends() const { return (seq_len - 1) / kTraceStretch; }
  SPIKEFIT_HOST_DEVICE int64_t stretches() const { return with_ends() + (first_pass ? 0 : 1); }
  int64_t items() const { return values.rows / seq_len * stretches() * values.octets(); }

  __device__ void operator()(int64_t item) const {
    const int64_t octet = item % values.octets();
    const int64_t stretch = item / values.octets() % stretches();
    const int64_t sequence = item / values.octets() / stretches();
    Octet keep;
    Octet take;
    for (int i = 0; i < 8; ++i) {
      keep[i] = trace_keep(i);
      take[i] = sqrtf(1 - keep[i] * keep[i]);
    }

    Octet trace = carry ? load(carry, sequence, octet) : Octet{};
    if (!first_pass) {
      Octet kept = keep;
      for (int64_t tokens = 1; tokens < kTraceStretch; tokens *= 2) kept = kept * kept;
      for (int64_t earlier = std::max<int64_t>(0, stretch - kStretchesRemembered); earlier < stretch; ++earlier) {
        trace = kept * trace + load(ends, sequence * with_ends() + earlier, octet);
      }
    }
    const int64_t first_row = sequence / time_steps * seq_len * time_steps + sequence % time_steps;
    const int64_t end = std::min(seq_len, (stretch + 1) * kTraceStretch);
    for (int64_t place = stretch * kTraceStretch; place < end; ++place) {
      const int64_t row = first_row + (reverse ? seq_len - 1 - place : place) * time_steps;
      trace = keep * trace + take * load(values, row, octet);
      if (!first_pass) store(values, row, octet, trace);
    }
    if (first_pass) store(ends, sequence * with_ends() + stretch, octet, trace);
    if (carry) store(carry, sequence, octet, trace);
  }
};

}  // namespace

void queue(const Context& context, const op::Trace& op, const Tensor& scratch) {
  const Tensor ends{scratch.offset, op.values.rows / kTraceStretch, op.values.columns};
  for (const bool first_pass : {true, false}) {
    const TraceStretches kernel{context[op.values], context[ends], context[op.carry], op.seq_len,
                                op.time_steps,      op.reverse,    first_pass};
    launch(context, kernel.items(), kernel);
  }
}

}  // namespace spikefit::cuda
