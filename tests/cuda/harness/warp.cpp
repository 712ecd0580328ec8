// The warp instructions, from the fragment layouts in the PTX manual.

#include "backend/cuda/warp.cuh"

#include <cstdio>
#include <cstdlib>

#include "cuda/halves.h"
#include "stand_in.h"

namespace spikefit::harness {
namespace {

template <typename Call>
Call& of(const Lanes& lanes, int lane) {
  return *static_cast<Call*>(lanes.at(lane));
}

void require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", rule);
  std::abort();
}

}  // namespace

void shuffle(const Lanes& lanes) {
  for (int lane = 0; lane < 32; ++lane) {
    auto& call = of<Shuffle>(lanes, lane);
    call.result = of<Shuffle>(lanes, lane ^ call.mask).value;
  }
}

void ballot(const Lanes& lanes) {
  uint32_t votes = 0;
  for (int lane = 0; lane < 32; ++lane) votes |= of<uint32_t>(lanes, lane) << lane;
  for (int lane = 0; lane < 32; ++lane) of<uint32_t>(lanes, lane) = votes;
}

void load_matrices(const Lanes& lanes) {
  const uint16_t* rows[32];
  for (int lane = 0; lane < 32; ++lane) {
    rows[lane] = of<MatrixLoad>(lanes, lane).row;
    require(reinterpret_cast<uintptr_t>(rows[lane]) % 16 == 0, "ldmatrix needs rows that are aligned to 16 bytes.");
  }
  for (int lane = 0; lane < 32; ++lane) {
    const auto& call = of<MatrixLoad>(lanes, lane);
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto at = [&](int row, int column) -> uint32_t {
        return call.transposed ? rows[8 * matrix + column][row] : rows[8 * matrix + row][column];
      };
      call.to[matrix] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
}

// It touches only the lanes' own variables, and is most of the tests' arithmetic.
__attribute__((no_sanitize("address", "undefined"))) void multiply_add(const Lanes& lanes) {
  const bool bf16 = of<MatrixProduct>(lanes, 0).bf16;
  require(!bf16 || stand_in().capability >= 80, "mma needs sm_80 for bf16.");
  float a[16][16];
  float b[8][16];
  for (int lane = 0; lane < 32; ++lane) {
    const auto& call = of<MatrixProduct>(lanes, lane);
    const auto element = [&](const uint32_t* registers, int i) {
      return from_half(static_cast<uint16_t>(registers[i / 2] >> 16 * (i % 2)), bf16);
    };
    for (int i = 0; i < 8; ++i) a[lane / 4 + i / 2 % 2 * 8][lane % 4 * 2 + i % 2 + i / 4 * 8] = element(call.a, i);
    for (int i = 0; i < 4; ++i) b[lane / 4][lane % 4 * 2 + i % 2 + i / 2 * 8] = element(call.b, i);
  }
  for (int lane = 0; lane < 32; ++lane) {
    float* c = of<MatrixProduct>(lanes, lane).c;
    for (int i = 0; i < 4; ++i) {
      for (int k = 0; k < 16; ++k) c[i] += a[lane / 4 + i / 2 * 8][k] * b[lane % 4 * 2 + i % 2][k];
    }
  }
}

}  // namespace spikefit::harness
