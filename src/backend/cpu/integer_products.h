#pragma once

// Dense products for a processor with AVX2 and nothing newer, in place of oneDNN's.
//
// Such a processor multiplies 16-bit integers twice as fast as floats. It multiplies bytes four times as fast, but only
// if their products are summed in 16 bits. So a product of floats is cut along its depth into runs. In each run, every
// line (a row of `a` or a column of `b`) is scaled to whole numbers whose Euclidean norm is small enough that, by the
// Cauchy-Schwarz inequality, no sum can overflow. Only that rounding is lost; the sums are exact.

#include <cstddef>

#include "backend/cpu/products.h"
#include "spikefit/request.h"

namespace spikefit::cpu {

inline constexpr int64_t kRunDepth = 128;
// With fewer rows of `a`, packing `b` costs more than it saves.
inline constexpr int64_t kLeastPackedRows = 16;

// A line's scale in a run is the least that keeps it within these.
struct LineLimits {
  float largest;  // Of any number's magnitude.
  // Of each of its two halves, which are summed apart. Under Rounding::shorts they are the even and the odd places, and
  // else the even and the odd pairs.
  float norm;
};

struct RunLimits {
  LineLimits a, b;
};

// 181² fits 16 bits. Rounding adds up to 4 to the norm of 64 numbers, and up to 8 with a dither. The instruction for
// bytes wants `a` unsigned, and saturates each pair of products. A signed `a` has 128 added, so `b` has only 7 bits.
constexpr RunLimits limits_of(Rounding rounding) {
  if (rounding == Rounding::bytes) return {{127, 177}, {63, 177}};
  if (rounding == Rounding::shares) return {{255, 173}, {127, 177}};
  return {{32700, 32700}, {32700, 32700}};
}

enum class Side { neither, a, b };

// For products that follow each other in one workspace, and have the same numbers on one side. It is packed only for
// the first of them, as far as there is room.
struct Reuse {
  Side side = Side::neither;
  bool again = false;  // This is not the first.
};

// Whether multiply_integers() is to take this product, here.
bool takes_integers(const ProductShape& shape, Precision precision);

// The input is f32 with a Rounding, or i8 with an `a` from 0 to 127, which is multiplied exactly. Each of `a` and `b`
// has a stride of 1, and so have the columns of `c`. `workspace` is kLibraryBytes, aligned to a cache line.
void multiply_integers(const ProductShape& shape, const void* a, const void* b, float* c, std::byte* workspace,
                       Reuse reuse = {});

}  // namespace spikefit::cpu
