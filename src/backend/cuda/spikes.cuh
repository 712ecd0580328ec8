#pragma once

// What a layer of neurons puts out, in each Coding: bits, a byte for each count, or operands.

#include "backend/cuda/context.h"
#include "backend/cuda/octet.cuh"

namespace spikefit::cuda {

SPIKEFIT_HOST_DEVICE inline Coding coding_in(const View& spikes) {
  return spikes.format == Format::other ? Coding::spikes
         : spikes.format == Format::i8  ? Coding::counts
                                        : Coding::values;
}

// Eight spikes, a bit each.
struct Bits {
  uint32_t bits = 0;

  __device__ Octet unpack() const {
    Octet values;
    for (int i = 0; i < 8; ++i) values[i] = (bits >> i & 1) != 0 ? 1 : 0;
    return values;
  }
};

// A tensor of bits, or none. Each row ends in padding, which must be written with zeros.
struct BitRows : View {
  SPIKEFIT_HOST_DEVICE BitRows(const View& view = {}) : View(view) {}
};

// Octets past the row's end read as zeros.
__device__ inline Bits fetch(const BitRows& view, int row, int octet) {
  return {octet < view.pitch ? view.row<uint8_t>(row)[octet] : 0U};
}

__device__ inline void store(const BitRows& view, int row, int octet, Bits spikes) {
  view.row<uint8_t>(row)[octet] = static_cast<uint8_t>(spikes.bits & columns_below(view.columns, octet));
}

// The octets of a row, with the padding that it would have as bits.
SPIKEFIT_HOST_DEVICE inline int padded_octets(const View& view) {
  return static_cast<int>(round_up(view.columns, kBitPadding) / 8);
}

// The view of a layer's output, where operands are F.
template <Format F, Coding C>
using Spikes = std::conditional_t<C == Coding::spikes, BitRows, Numbers<C == Coding::counts ? Format::i8 : F>>;

// These take each of eight channels from `ones` where its bit of `mask` is set, and else from `zeros`.
__device__ inline Bits blend(uint32_t mask, Bits ones, Bits zeros) {
  return {(ones.bits & mask) | (zeros.bits & ~mask)};
}

template <Format F>
__device__ inline Packed<F> blend(uint32_t mask, const Packed<F>& ones, const Packed<F>& zeros) {
  if (mask == 0 || mask == 0xff) return mask == 0 ? zeros : ones;
  Packed<F> blended;
  for (int i = 0; i < 8; ++i) blended.put(i, (mask >> i & 1) != 0 ? ones.get(i) : zeros.get(i));
  return blended;
}

// These give eight spikes as operands. Every count is exact in each format.
template <Format F>
__device__ inline Packed<F> to_operands(Bits spikes) {
  if constexpr (F == Format::f32) {
    return Packed<F>::of(spikes.unpack());
  } else {
    constexpr uint32_t kOne = F == Format::bf16 ? 0x3f80 : 0x3c00;
    // Each odd bit is copied to the place of the even one below it, 16 bits up.
    const uint32_t spread = spikes.bits | spikes.bits << 15;
    Packed<F> packed;
    for (int i = 0; i < 4; ++i) packed.words[i] = (spread >> 2 * i & 0x10001) * kOne;
    return packed;
  }
}

template <Format F, Format Stored>
__device__ inline Packed<F> to_operands(const Packed<Stored>& spikes) {
  if constexpr (Stored == F) {
    return spikes;
  } else {
    return Packed<F>::of(spikes.unpack());
  }
}

// Calls work.operator()<View>() with the type of view that this tensor of spikes needs.
template <typename Work>
void with_spikes(const Context& context, const Tensor& spikes, const Work& work) {
  if (spikes.type == DType::bit) return work.template operator()<BitRows>();
  if (spikes.type == DType::i8) return work.template operator()<Numbers<Format::i8>>();
  context.with_operand([&]<Format F>() { work.template operator()<Numbers<F>>(); });
}

}  // namespace spikefit::cuda
