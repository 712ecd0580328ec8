#include "backend/cuda/hopper/bytes.h"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/octet.cuh"

namespace spikefit::cuda::hopper {
namespace {

using Halves = Numbers<Format::bf16>;
using Rounded = Numbers<Format::i8>;

// A NaN stays one, so that a run that has diverged is seen to.
__device__ inline float larger_magnitude(float largest, float value) {
  float larger;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(largest), "f"(fabsf(value)));
  return larger;
}

__device__ inline float largest_in_warp(float largest) {
  // Magnitudes are ordered as their bits are, with NaN last.
  return same_bits<float>(__reduce_max_sync(~0U, same_bits<uint32_t>(largest)));
}

// Storing a number as a byte then rounds it to the nearest. Below 2^-120 the quotient would overflow.
__device__ inline float to_byte_range(float largest) { return largest > 0x1p-120F ? kLargestByte / largest : 0; }

// An item is a row, which it reads twice, the second time from the cache.
struct RoundRows {
  using Team = OneWarp<>;
  Halves matrix;
  Rounded values;
  float* scales;

  Items items() const { return {matrix.rows}; }
  Cost cost() const { return {bytes_of(matrix, values)}; }

  __device__ void operator()(int row, int /*part*/) const {
    float largest = 0;
#pragma unroll 4
    for (int octet = lane(); octet < matrix.octets(); octet += kWarp) {
      const Octet numbers = matrix.row<Packed<Format::bf16>>(row)[octet].unpack();
      for (int i = 0; i < 8; ++i) largest = larger_magnitude(largest, numbers[i]);
    }
    largest = largest_in_warp(largest);
    if (lane() == 0) scales[row] = largest / kLargestByte;
    const float factor = to_byte_range(largest);
    for (int octet = lane(); octet < matrix.octets(); octet += kWarp) {
      store(values, row, octet, factor * load(matrix, row, octet));
    }
  }
};

// An item is an octet of columns. A thread takes eight rows at a time, and so has an octet of each of the result's.
struct RoundColumns {
  static constexpr int kThreads = 256;
  struct Shared {
    float largest[kThreads / kWarp][8];
  };
  using Team = OneBlock<kThreads, Shared>;
  Halves matrix;
  Rounded values;
  float* scales;

  Items items() const { return {matrix.octets()}; }
  Cost cost() const { return {bytes_of(matrix, values)}; }

  template <typename Work>
  __device__ void each_square(int octet, const Work& work) const {
    for (int down = thread_in_block(); down < values.octets(); down += kThreads) {
      Octet rows[8];
      for (int row = 0; row < 8; ++row) rows[row] = matrix.row<Packed<Format::bf16>>(8 * down + row)[octet].unpack();
      work(down, rows);
    }
  }

  __device__ void operator()(int octet, int /*part*/, Shared& shared) const {
    Octet largest;
    each_square(octet, [&](int, const Octet(&rows)[8]) {
      for (const Octet& row : rows) {
        for (int i = 0; i < 8; ++i) largest[i] = larger_magnitude(largest[i], row[i]);
      }
    });
    for (int i = 0; i < 8; ++i) {
      const float of_warp = largest_in_warp(largest[i]);
      if (lane() == 0) shared.largest[warp_in_block()][i] = of_warp;
    }
    sync_block();
    Octet factors;
    for (int i = 0; i < 8; ++i) {
      const float of_block = largest_in_warp(shared.largest[lane() % (kThreads / kWarp)][i]);
      if (thread_in_block() == 0) scales[8 * octet + i] = of_block / kLargestByte;
      factors[i] = to_byte_range(of_block);
    }
    each_square(octet, [&](int down, const Octet(&rows)[8]) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        Octet column;
        for (int row = 0; row < 8; ++row) column[row] = factors[i] * rows[row][i];
        store(values, 8 * octet + i, down, column);
      }
    });
  }
};

template <typename Kernel>
Bytes queue_round(const Context& context, const View& matrix, int64_t rows, int64_t columns, const Tensor& room) {
  if (rounded_bytes(rows, columns) > room.bytes()) throw std::logic_error("A rounded matrix does not fit its room.");
  const Tensor values = padded(rows, columns, DType::i8), scales{room.offset + values.bytes(), 1, rows};
  const Bytes bytes{context[Tensor{room.offset, rows, values.columns, DType::i8}].part(0, columns), context[scales]};
  launch(context, Kernel{matrix, bytes.values, context.at<float>(scales)});
  return bytes;
}

}  // namespace

Bytes queue_round_rows(const Context& context, const View& matrix, const Tensor& room) {
  return queue_round<RoundRows>(context, matrix, matrix.rows, matrix.columns, room);
}

Bytes queue_round_columns(const Context& context, const View& matrix, const Tensor& room) {
  return queue_round<RoundColumns>(context, matrix, matrix.columns, matrix.rows, room);
}

}  // namespace spikefit::cuda::hopper
