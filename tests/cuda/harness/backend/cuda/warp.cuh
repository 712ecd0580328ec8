#pragma once

// The host version of src/backend/cuda/warp.cuh, which documents each call.

#include <bit>
#include <cmath>

#include "backend/cuda/view.h"
#include "threads.h"

namespace spikefit::harness {

struct Shuffle {
  float value;
  int mask;
  float result = 0;
};

struct MatrixLoad {
  const uint16_t* row;
  uint32_t* to;
  bool transposed;
};

struct MatrixProduct {
  float* c;
  const uint32_t* a;
  uint32_t b[2];
  bool bf16;
};

void shuffle(const Lanes& lanes);
// Each lane gives a uint32_t, 0 or 1, which is replaced.
void ballot(const Lanes& lanes);
void load_matrices(const Lanes& lanes);
void multiply_add(const Lanes& lanes);

}  // namespace spikefit::harness

namespace spikefit::cuda {

using Site = std::source_location;

inline void sync_block(Site site = Site::current()) { harness::block_barrier(site); }
inline void sync_warp(Site site = Site::current()) { harness::warp_call(nullptr, nullptr, site); }
inline void* block_memory() { return harness::shared_memory(); }
inline int count_bits(uint32_t bits) { return std::popcount(bits); }
inline void atomic_add(unsigned long long* sum, unsigned long long value) { *sum += value; }
inline float power_of_two(float exponent) { return exponent < -126 ? 0 : std::exp2(exponent); }

inline float shuffle_xor(float value, int mask, Site site = Site::current()) {
  harness::Shuffle call{value, mask};
  harness::warp_call(&call, harness::shuffle, site);
  return call.result;
}

inline uint32_t ballot(bool vote, Site site = Site::current()) {
  uint32_t votes = vote ? 1 : 0;
  harness::warp_call(&votes, harness::ballot, site);
  return votes;
}

template <bool Transposed>
void load_matrices(uint32_t (&to)[4], const uint16_t* row, Site site = Site::current()) {
  harness::MatrixLoad call{row, to, Transposed};
  harness::warp_call(&call, harness::load_matrices, site);
}

template <Format Half>
void multiply_add(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1, Site site = Site::current()) {
  harness::MatrixProduct call{c, a, {b0, b1}, Half == Format::bf16};
  harness::warp_call(&call, harness::multiply_add, site);
}

}  // namespace spikefit::cuda
