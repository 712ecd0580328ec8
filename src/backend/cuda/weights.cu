#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

// An item is one of an output's connections. No two have the same place in `dense`.
struct MoveConnections {
  using Team = OneThread;
  Floats values;
  View index;
  Floats dense;
  bool gather;

  Items items() const { return {index.rows, index.columns}; }
  Cost cost() const { return {(gather ? 4 : 3) * values.bytes()}; }

  __device__ void operator()(int output, int place) const {
    float& value = values.row<float>(output)[place];
    float& spread = dense.row<float>(index.row<int32_t>(output)[place])[output];
    if (gather) {
      value += spread;
    } else {
      spread = value;
    }
  }
};

// An item is an octet.
template <Format F>
struct ConvertNumbers {
  using Team = OneThread;
  Run<Format::f32> from;
  Run<F> to;

  Items items() const { return run_items(from.octets()); }
  Cost cost() const { return {bytes_of(from, to)}; }

  __device__ void operator()(int row, int part) const {
    const int64_t octet = place_in_run(row, part);
    if (octet < from.octets()) store(to, octet, load(from, octet));
  }
};

// One item.
struct CountRepeat {
  using Team = OneThread;
  int32_t* repeat;

  Items items() const { return {1}; }
  Cost cost() const { return {8}; }

  __device__ void operator()(int /*item*/, int /*part*/) const { ++*repeat; }
};

}  // namespace

void queue(const Context& context, const op::Clear& op, const Tensor& /*scratch*/) {
  if (!op.tensor) return;
  check(cudaMemsetAsync(context.at<std::byte>(op.tensor), 0, op.tensor.bytes(), context.stream), "clear a tensor");
  if (context.timeline != nullptr) context.timeline->add(context.stream, typeid(op::Clear), {op.tensor.bytes()});
}

void queue(const Context& context, const op::Expand& op, const Tensor& scratch) {
  queue(context, op::Clear{op.dense}, scratch);
  launch(context, MoveConnections{context[op.values], context[op.index], context[op.dense], false});
}

void queue(const Context& context, const op::Gather& op, const Tensor& /*scratch*/) {
  launch(context, MoveConnections{context[op.values], context[op.index], context[op.dense], true});
}

void queue(const Context& context, const op::Narrow& op, const Tensor& /*scratch*/) {
  context.with_operand(
      [&]<Format F>() { launch(context, ConvertNumbers<F>{context.flat(op.from), context.flat<F>(op.to)}); });
}

void queue_next_repeat(const Context& context) { launch(context, CountRepeat{context.repeat}); }

}  // namespace spikefit::cuda
