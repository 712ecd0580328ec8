#pragma once

#include <cstdint>

namespace spikefit {

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

enum class DType : int32_t {
  f32,
  half,  // bfloat16; on a card without it, IEEE half.
  i8,
  i32,
  i64,
  bit,  // Column c is bit c % 8 of byte c / 8. A row is padded with zeros to a multiple of kBitPadding.
};

inline constexpr int64_t kBitPadding = 128;

// The bytes of one number, of any type but `bit`.
constexpr int64_t size_of(DType type) {
  return type == DType::i8 ? 1 : type == DType::half ? 2 : type == DType::i64 ? 8 : 4;
}

// A row-major matrix somewhere in the arena. It owns nothing, and one without rows is absent.
struct Tensor {
  int64_t offset = 0;  // In bytes from the start of the arena.
  int64_t rows = 0;
  int64_t columns = 0;
  DType type = DType::f32;

  constexpr explicit operator bool() const { return rows > 0; }
  constexpr int64_t size() const { return rows * columns; }
  constexpr int64_t bytes() const { return rows * row_bytes(); }

  constexpr int64_t row_bytes() const {
    if (type == DType::bit) return round_up(columns, kBitPadding) / 8;
    return columns * size_of(type);
  }

  constexpr Tensor slice(int64_t first_row, int64_t count) const {
    return {offset + first_row * row_bytes(), count, columns, type};
  }

  // The elements from `first` on, seen as another matrix.
  constexpr Tensor view(int64_t first, int64_t new_rows, int64_t new_columns) const {
    return {offset + Tensor{0, 1, first, type}.bytes(), new_rows, new_columns, type};
  }
};

}  // namespace spikefit
