#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/constants.h"

namespace spikefit::cuda {

// How numbers are stored. Bits and whole numbers are `other`, and are read through row().
enum class Format : int32_t { f32, bf16, fp16, i8, other };

SPIKEFIT_HOST_DEVICE constexpr int element_bytes(Format format) {
  return format == Format::f32 ? 4 : format == Format::i8 ? 1 : 2;
}

// A Tensor at its address on the card. Kernels take columns eight at a time: an octet, which is one byte of spikes.
struct View {
  std::byte* data = nullptr;  // Null where the tensor is absent.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;  // Bytes from a row to the next.
  Format format = Format::f32;
  bool aligned = false;  // Whether vector loads can read an octet.

  SPIKEFIT_HOST_DEVICE explicit operator bool() const { return data != nullptr; }
  SPIKEFIT_HOST_DEVICE int64_t octets() const { return (columns + 7) / 8; }

  template <typename Element>
  SPIKEFIT_HOST_DEVICE Element* row(int64_t index) const {
    return reinterpret_cast<Element*>(data + index * pitch);
  }

  SPIKEFIT_HOST_DEVICE View slice(int64_t first_row, int64_t count) const {
    return *this ? View{data + first_row * pitch, count, columns, pitch, format, aligned} : *this;
  }

  // Some columns, of a matrix of numbers.
  SPIKEFIT_HOST_DEVICE View part(int64_t first, int64_t count) const {
    return {data + first * element_bytes(format), rows, count, pitch, format, aligned && first % 8 == 0};
  }
};

// The windows of the repeat that is running. A token's number counts through all of them.
struct Tokens {
  View windows;
  const int32_t* repeat = nullptr;  // Null in a segment that runs once.

  SPIKEFIT_HOST_DEVICE int32_t input(int64_t token) const { return place(token)[0]; }
  SPIKEFIT_HOST_DEVICE int32_t target(int64_t token) const { return place(token)[1]; }

  SPIKEFIT_HOST_DEVICE const int32_t* place(int64_t token) const {
    const int64_t seq_len = windows.columns - 1;
    const int64_t first = repeat != nullptr ? *repeat * windows.rows : 0;
    return windows.row<const int32_t>(first + token / seq_len) + token % seq_len;
  }
};

}  // namespace spikefit::cuda
