#pragma once

// Loads and stores of eight columns. A load has two halves, fetch() and unpack(), since a thread waits for memory only
// when it first uses what it fetched: a loop that fetches a turn ahead does not wait.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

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

// The bits of an octet whose columns are below `limit`.
__device__ inline uint32_t columns_below(int limit, int octet) {
  const int count = limit - 8 * octet;
  return count >= 8 ? 0xff : count <= 0 ? 0 : (1U << count) - 1;
}

template <typename To, typename From>
__device__ inline To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <Format Half>
__device__ inline uint32_t pack_pair(float low, float high) {
  if constexpr (Half == Format::bf16) {
    return same_bits<uint32_t>(__floats2bfloat162_rn(low, high));
  } else {
    return same_bits<uint32_t>(__floats2half2_rn(low, high));
  }
}

template <Format Half>
__device__ inline float2 unpack_pair(uint32_t pair) {
  if constexpr (Half == Format::bf16) {
    return {same_bits<float>(pair << 16), same_bits<float>(pair & 0xffff0000)};
  } else {
    return __half22float2(same_bits<__half2>(pair));
  }
}

// Adding this to a small whole number leaves that number in the float's lowest bits. It spares the card's instructions
// that convert between integers and floats, which have a fraction of an addition's throughput.
inline constexpr float kWholeNumberBias = 0x1.8p23F;

// An octet as it is stored.
template <Format F>
struct alignas(F == Format::i8 ? 8 : 16) Packed {
  static constexpr int kPerWord = 4 / element_bytes(F);
  using Element = std::conditional_t<kPerWord == 1, uint32_t, std::conditional_t<kPerWord == 2, uint16_t, uint8_t>>;
  uint32_t words[8 / kPerWord] = {};

  // For i8, the values are whole numbers in its range.
  __device__ static Packed of(const Octet& values) {
    Packed packed;
    for (int i = 0; i < 8; ++i) {
      if constexpr (F == Format::f32) {
        packed.words[i] = same_bits<uint32_t>(values[i]);
      } else if constexpr (F == Format::i8) {
        packed.put(i, static_cast<uint8_t>(same_bits<uint32_t>(values[i] + kWholeNumberBias)));
      } else if (i % 2 == 1) {
        packed.words[i / 2] = pack_pair<F>(values[i - 1], values[i]);
      }
    }
    return packed;
  }

  __device__ Octet unpack() const {
    Octet values;
    for (int i = 0; i < 8; ++i) {
      if constexpr (F == Format::f32) {
        values[i] = same_bits<float>(words[i]);
      } else if constexpr (F == Format::i8) {
        values[i] = same_bits<float>(same_bits<uint32_t>(float{kWholeNumberBias}) | (get(i) ^ 0x80U)) -
                    (kWholeNumberBias + 128);
      } else {
        const float2 pair = unpack_pair<F>(words[i / 2]);
        values[i] = i % 2 == 0 ? pair.x : pair.y;
      }
    }
    return values;
  }

  // `count` numbers remain from `address` on. Those that are missing read as zeros, and are not written.
  __device__ static Packed read(const std::byte* address, int count, bool aligned) {
    if (aligned && count >= 8) return *reinterpret_cast<const Packed*>(address);
    Packed packed;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (i < count) packed.put(i, reinterpret_cast<const Element*>(address)[i]);
    }
    return packed;
  }

  __device__ void write(std::byte* address, int count, bool aligned) const {
    if (aligned && count >= 8) {
      *reinterpret_cast<Packed*>(address) = *this;
      return;
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (i < count) reinterpret_cast<Element*>(address)[i] = get(i);
    }
  }

  __device__ Element get(int i) const { return static_cast<Element>(words[i / kPerWord] >> shift(i)); }
  // The element must still be zero.
  __device__ void put(int i, Element element) { words[i / kPerWord] |= uint32_t{element} << shift(i); }
  __device__ static int shift(int i) { return i % kPerWord * 32 / kPerWord; }
};

// Columns past the row's end read as zeros, and are not written.
template <Format F>
__device__ inline Packed<F> fetch(const Numbers<F>& view, int row, int octet) {
  return Packed<F>::read(view.template row<std::byte>(row) + octet * int{sizeof(Packed<F>)}, view.columns - 8 * octet,
                         view.aligned);
}

template <Format F>
__device__ inline void store(const Numbers<F>& view, int row, int octet, const Packed<F>& packed) {
  packed.write(view.template row<std::byte>(row) + octet * int{sizeof(Packed<F>)}, view.columns - 8 * octet,
               view.aligned);
}

template <Format F>
__device__ inline Octet load(const Numbers<F>& view, int row, int octet) {
  return fetch(view, row, octet).unpack();
}

template <Format F>
__device__ inline void store(const Numbers<F>& view, int row, int octet, const Octet& values) {
  store(view, row, octet, Packed<F>::of(values));
}

// Zeros, where the row is absent.
__device__ inline Octet load_bias(const Floats& bias, int octet) { return bias ? load(bias, 0, octet) : Octet{}; }

// The octet must begin inside the run.
template <Format F>
__device__ inline Packed<F> fetch(const Run<F>& run, int64_t octet) {
  const int count = static_cast<int>(std::min<int64_t>(8, run.size - 8 * octet));
  const bool aligned = reinterpret_cast<uintptr_t>(run.data) % 16 == 0;
  return Packed<F>::read(run.data + octet * sizeof(Packed<F>), count, aligned);
}

template <Format F>
__device__ inline Octet load(const Run<F>& run, int64_t octet) {
  return fetch(run, octet).unpack();
}

template <Format F>
__device__ inline void store(const Run<F>& run, int64_t octet, const Octet& values) {
  const int count = static_cast<int>(std::min<int64_t>(8, run.size - 8 * octet));
  const bool aligned = reinterpret_cast<uintptr_t>(run.data) % 16 == 0;
  Packed<F>::of(values).write(run.data + octet * sizeof(Packed<F>), count, aligned);
}

}  // namespace spikefit::cuda
