#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"
#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

// An item is a connection. No two have the same place in `dense`.
struct MoveConnections {
  using Team = OneThread;
  View values;
  View index;
  View dense;
  bool gather;

  __device__ void operator()(int64_t item) const {
    const int64_t output = item / index.columns;
    const int64_t place = item % index.columns;
    const int32_t input = index.row<int32_t>(output)[place];
    if (gather) {
      store_one(values, output, place, load_one(values, output, place) + load_one(dense, input, output));
    } else {
      store_one(dense, input, output, load_one(values, output, place));
    }
  }
};

// An item is an octet.
struct ConvertNumbers {
  using Team = OneThread;
  View from;
  View to;

  __device__ void operator()(int64_t octet) const { store(to, 0, octet, load(from, 0, octet)); }
};

// One item.
struct CountRepeat {
  using Team = OneThread;
  int32_t* repeat;

  __device__ void operator()(int64_t /*item*/) const { ++*repeat; }
};

}  // namespace

void queue(const Context& context, const op::Clear& op, const Tensor& /*scratch*/) {
  if (op.tensor)
    check(cudaMemsetAsync(context[op.tensor].data, 0, op.tensor.bytes(), context.stream), "clear a tensor");
}

void queue(const Context& context, const op::Expand& op, const Tensor& scratch) {
  queue(context, op::Clear{op.dense}, scratch);
  launch(context, op.index.size(), MoveConnections{context[op.values], context[op.index], context[op.dense], false});
}

void queue(const Context& context, const op::Gather& op, const Tensor& /*scratch*/) {
  launch(context, op.index.size(), MoveConnections{context[op.values], context[op.index], context[op.dense], true});
}

void queue(const Context& context, const op::Narrow& op, const Tensor& /*scratch*/) {
  const View from = context.flat(op.from);
  launch(context, from.octets(), ConvertNumbers{from, context.flat(op.to)});
}

void queue_next_repeat(const Context& context) { launch(context, 1, CountRepeat{context.repeat}); }

}  // namespace spikefit::cuda
