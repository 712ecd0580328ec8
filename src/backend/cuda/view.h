#pragma once

// Tensors as kernels see them. Kernels take columns eight at a time, which is called an octet: it is one byte of
// spikes, or one vector access of 16-bit numbers. Rows and columns are counted in 32 bits.

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "backend/constants.h"

namespace spikefit::cuda {

// How numbers are stored. Bits and whole numbers are `other`, and are read through row().
enum class Format : int32_t { f32, bf16, fp16, i8, other };

SPIKEFIT_HOST_DEVICE constexpr int element_bytes(Format format) {
  return format == Format::f32 ? 4 : format == Format::i8 ? 1 : 2;
}

// A Tensor at its address on the card.
struct View {
  std::byte* data = nullptr;  // Null where the tensor is absent.
  int rows = 0;
  int columns = 0;
  int pitch = 0;  // Bytes from a row to the next.
  Format format = Format::f32;
  bool aligned = false;  // Whether vector loads can read an octet.

  SPIKEFIT_HOST_DEVICE explicit operator bool() const { return data != nullptr; }
  SPIKEFIT_HOST_DEVICE int octets() const { return (columns + 7) / 8; }

  template <typename Element>
  SPIKEFIT_HOST_DEVICE Element* row(int index) const {
    return reinterpret_cast<Element*>(data + int64_t{index} * pitch);
  }

  // Some rows.
  View slice(int64_t first, int64_t count) const {
    return *this ? View{data + first * pitch, static_cast<int>(count), columns, pitch, format, aligned} : *this;
  }

  // Some columns, of a matrix of numbers.
  SPIKEFIT_HOST_DEVICE View part(int first, int64_t count) const {
    const bool stays_aligned = aligned && first % 8 == 0;
    return {data + first * element_bytes(format), rows, static_cast<int>(count), pitch, format, stays_aligned};
  }

  // Without any gaps between rows of numbers.
  int64_t bytes() const { return int64_t{rows} * (format == Format::other ? pitch : columns * element_bytes(format)); }
};

template <typename... Views>
int64_t bytes_of(const Views&... views) {
  return (... + views.bytes());
}

// A View whose format the compiler knows, so that a kernel has no branch for it.
template <Format F>
struct Numbers : View {
  SPIKEFIT_HOST_DEVICE Numbers(const View& view = {}) : View(view) {
#ifndef __CUDA_ARCH__
    if (view && view.format != F) throw std::logic_error("A kernel was given a tensor of the wrong type.");
#endif
  }
};

using Floats = Numbers<Format::f32>;

// All of a tensor's numbers as one run, which may be longer than 32 bits can count.
template <Format F>
struct Run {
  std::byte* data = nullptr;
  int64_t size = 0;

  SPIKEFIT_HOST_DEVICE explicit operator bool() const { return data != nullptr; }
  SPIKEFIT_HOST_DEVICE int64_t octets() const { return (size + 7) / 8; }
  int64_t bytes() const { return size * element_bytes(F); }
};

// The windows of the repeat that is running. A token's number counts through all of them.
struct Tokens {
  View windows;
  const int32_t* repeat = nullptr;  // Null in a segment that runs once.

  SPIKEFIT_HOST_DEVICE int32_t input(int token) const { return place(token)[0]; }
  SPIKEFIT_HOST_DEVICE int32_t target(int token) const { return place(token)[1]; }

  SPIKEFIT_HOST_DEVICE const int32_t* place(int token) const {
    const int seq_len = windows.columns - 1;
    const int first = repeat != nullptr ? *repeat * windows.rows : 0;
    return windows.row<const int32_t>(first + token / seq_len) + token % seq_len;
  }
};

}  // namespace spikefit::cuda
