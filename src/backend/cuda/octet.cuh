#pragma once

// Loads and stores of eight columns, in any Format. The branches are the same for all threads but those at a row's end.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "backend/cuda/view.h"

namespace spikefit::cuda {

// Loops over these have constant bounds, so the compiler unrolls them and keeps the values in registers.
struct Octet {
  float values[8] = {};

  __device__ float& operator[](int index) { return values[index]; }
  __device__ float operator[](int index) const { return values[index]; }

  __device__ Octet& operator+=(const Octet& other) {
    for (int i = 0; i < 8; ++i) values[i] += other[i];
    return *this;
  }
};

__device__ inline Octet operator+(Octet a, const Octet& b) { return a += b; }

__device__ inline Octet operator*(Octet a, const Octet& b) {
  for (int i = 0; i < 8; ++i) a[i] *= b[i];
  return a;
}

__device__ inline Octet operator*(float factor, Octet a) {
  for (int i = 0; i < 8; ++i) a[i] *= factor;
  return a;
}

__device__ inline float dot(const Octet& a, const Octet& b) {
  float sum = 0;
  for (int i = 0; i < 8; ++i) sum = fmaf(a[i], b[i], sum);
  return sum;
}

// Ones and zeros.
__device__ inline Octet octet_of_spikes(uint32_t bits) {
  Octet octet;
  for (int i = 0; i < 8; ++i) octet[i] = (bits >> i & 1) != 0 ? 1 : 0;
  return octet;
}

__device__ inline Octet octet_of_bytes(uint64_t bytes) {
  Octet octet;
  for (int i = 0; i < 8; ++i) octet[i] = static_cast<int8_t>(bytes >> 8 * i);
  return octet;
}

// The bits of an octet whose columns are below `limit`.
__device__ inline uint32_t columns_below(int64_t limit, int64_t octet) {
  const int64_t count = limit - 8 * octet;
  return count >= 8 ? 0xff : count <= 0 ? 0 : (1U << count) - 1;
}

template <typename To, typename From>
__device__ inline To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

__device__ inline uint32_t pack_pair(Format half, float low, float high) {
  return half == Format::bf16 ? same_bits<uint32_t>(__floats2bfloat162_rn(low, high))
                              : same_bits<uint32_t>(__floats2half2_rn(low, high));
}

__device__ inline float2 unpack_pair(Format half, uint32_t pair) {
  if (half == Format::bf16) return {same_bits<float>(pair << 16), same_bits<float>(pair & 0xffff0000)};
  return __half22float2(same_bits<__half2>(pair));
}

__device__ inline float load_one(const View& view, int64_t row, int64_t column) {
  if (view.format == Format::f32) return view.row<float>(row)[column];
  if (view.format == Format::i8) return view.row<int8_t>(row)[column];
  return unpack_pair(view.format, view.row<uint16_t>(row)[column]).x;
}

__device__ inline void store_one(const View& view, int64_t row, int64_t column, float value) {
  if (view.format == Format::f32) {
    view.row<float>(row)[column] = value;
  } else if (view.format == Format::i8) {
    view.row<int8_t>(row)[column] = static_cast<int8_t>(value);
  } else {
    view.row<uint16_t>(row)[column] = static_cast<uint16_t>(pack_pair(view.format, value, 0));
  }
}

// These two go a column at a time, and rotate the octet, since an index that is not constant would put it in memory.
__device__ inline Octet load_ragged(const View& view, int64_t row, int64_t octet) {
  Octet loaded;
#pragma unroll 1
  for (int64_t column = 8 * octet; column < 8 * octet + 8; ++column) {
    for (int i = 0; i < 7; ++i) loaded[i] = loaded[i + 1];
    loaded[7] = column < view.columns ? load_one(view, row, column) : 0;
  }
  return loaded;
}

__device__ inline void store_ragged(const View& view, int64_t row, int64_t octet, Octet values) {
#pragma unroll 1
  for (int64_t column = 8 * octet; column < 8 * octet + 8 && column < view.columns; ++column) {
    store_one(view, row, column, values[0]);
    for (int i = 0; i < 7; ++i) values[i] = values[i + 1];
  }
}

// Whether one vector access takes the octet.
__device__ inline bool is_whole(const View& view, int64_t octet) {
  return view.aligned && 8 * octet + 8 <= view.columns;
}

// Columns past the row's end read as zeros.
__device__ inline Octet load(const View& view, int64_t row, int64_t octet) {
  if (!is_whole(view, octet)) return load_ragged(view, row, octet);
  if (view.format == Format::f32) {
    const float4 a = view.row<float4>(row)[2 * octet];
    const float4 b = view.row<float4>(row)[2 * octet + 1];
    return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
  }
  if (view.format == Format::i8) return octet_of_bytes(view.row<uint64_t>(row)[octet]);
  Octet loaded;
  const uint4 packed = view.row<uint4>(row)[octet];
  const uint32_t pairs[4] = {packed.x, packed.y, packed.z, packed.w};
  for (int i = 0; i < 4; ++i) {
    const float2 pair = unpack_pair(view.format, pairs[i]);
    loaded[2 * i] = pair.x;
    loaded[2 * i + 1] = pair.y;
  }
  return loaded;
}

// Columns past the row's end are left out. For i8 the values are whole numbers in its range.
__device__ inline void store(const View& view, int64_t row, int64_t octet, const Octet& v) {
  if (!is_whole(view, octet)) return store_ragged(view, row, octet, v);
  if (view.format == Format::f32) {
    view.row<float4>(row)[2 * octet] = {v[0], v[1], v[2], v[3]};
    view.row<float4>(row)[2 * octet + 1] = {v[4], v[5], v[6], v[7]};
  } else if (view.format == Format::i8) {
    uint64_t bytes = 0;
    for (int i = 0; i < 8; ++i) bytes |= uint64_t{static_cast<uint8_t>(static_cast<int>(v[i]))} << 8 * i;
    view.row<uint64_t>(row)[octet] = bytes;
  } else {
    view.row<uint4>(row)[octet] = {pack_pair(view.format, v[0], v[1]), pack_pair(view.format, v[2], v[3]),
                                   pack_pair(view.format, v[4], v[5]), pack_pair(view.format, v[6], v[7])};
  }
}

__device__ inline void add_to(const View& view, int64_t row, int64_t octet, const Octet& values) {
  store(view, row, octet, load(view, row, octet) + values);
}

}  // namespace spikefit::cuda
