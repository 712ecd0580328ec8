// Vectors of floats, and how they are read from and written to each stored type.

namespace hn = hwy::HWY_NAMESPACE;

using Half = hwy::bfloat16_t;
inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::RebindToSigned<decltype(kFloats)> kInts;
inline constexpr hn::RebindToUnsigned<decltype(kFloats)> kWords;
using Lane = hn::Vec<decltype(kFloats)>;
inline constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));
// Adding this leaves the nearest whole number in a float's low bits.
inline constexpr float kRoundingShift = 0x1.8p23F;
// Added to a scale, so that a row of zeros has an inverse.
inline constexpr float kLeastScale = 1e-37F;

HWY_INLINE Lane splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Lane select(hn::Mask<decltype(kFloats)> mask, Lane yes, Lane no) {
#if HWY_TARGET == HWY_AVX2  // Where `no` is zero, this is one instruction, and GCC makes two of a blend.
  return hn::BitwiseIfThenElse(hn::VecFromMask(kFloats, mask), yes, no);
#else
  return hn::IfThenElse(mask, yes, no);
#endif
}
HWY_INLINE Lane lane_min(Lane a, Lane b) { return hn::Min(a, b); }
HWY_INLINE Lane lane_max(Lane a, Lane b) { return hn::Max(a, b); }
HWY_INLINE Lane lane_floor(Lane a) { return hn::Floor(a); }
HWY_INLINE Lane lane_round(Lane a) { return hn::Round(a); }
HWY_INLINE Lane lane_sqrt(Lane a) { return hn::Sqrt(a); }
HWY_INLINE float total(Lane a) { return hn::ReduceSum(kFloats, a); }

// 2^x for x up to about 0, within 2e-7 of its value, and NaN for NaN. Highway's Exp2 takes twice the instructions, for
// a range that a softmax never has, and gives 0 for NaN. The polynomial is a least-squares fit on [-1/2, 1/2].
HWY_INLINE Lane exp2_below(Lane x) {
  const Lane bounded = hn::Max(splat(-126), x);  // On x86, a NaN gives the second argument.
  const Lane shifted = bounded + splat(kRoundingShift + 127);
  const Lane fraction = bounded - (shifted - splat(kRoundingShift + 127));
  Lane power = splat(0.00132186773F);
  HWY_UNROLL(5)
  for (const float term : {0.00967170722F, 0.0555089306F, 0.240222379F, 0.693146856F, 1.0F})
    power = hn::MulAdd(power, fraction, splat(term));
  return power * hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted)));
}

HWY_INLINE Lane exp_below(Lane x) { return exp2_below(x * splat(std::numbers::log2e_v<float>)); }

// `left` is how many elements there are from this one to the end of its row. Lanes past them read as zero.
template <typename T>
HWY_INLINE Lane load(const T* from, int64_t left = kLanes) {
  const hn::Rebind<T, decltype(kFloats)> tag;
  const auto stored = HWY_LIKELY(left >= kLanes) ? hn::LoadU(tag, from) : hn::LoadN(tag, from, left);
  if constexpr (std::is_same_v<T, float>) {
    return stored;
  } else if constexpr (std::is_same_v<T, Half>) {
    return hn::PromoteTo(kFloats, stored);
  } else {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, stored));
  }
}

template <typename T>
HWY_INLINE void store(Lane value, T* to, int64_t left = kLanes) {
  const hn::Rebind<T, decltype(kFloats)> tag;
  hn::Vec<decltype(tag)> stored;
  if constexpr (std::is_same_v<T, float>) {
    stored = value;
  } else if constexpr (std::is_same_v<T, Half>) {
    stored = hn::DemoteTo(tag, value);
  } else {
    const auto whole = hn::BitCast(kWords, hn::ConvertInRangeTo(kInts, value));
    stored = hn::BitCast(tag, hn::TruncateTo(hn::RebindToUnsigned<decltype(tag)>(), whole));
  }
  HWY_LIKELY(left >= kLanes) ? hn::StoreU(stored, tag, to) : hn::StoreN(stored, tag, to, left);
}

// Four vectors of whole numbers as one of bytes, in order.
template <typename Byte, typename Whole>
HWY_INLINE auto four_as_bytes(const Whole& whole) {
  const hn::Repartition<int16_t, decltype(kFloats)> shorts;
  const hn::Repartition<Byte, decltype(kFloats)> bytes;
#if HWY_TARGET == HWY_AVX2  // One shuffle at the end, and not one for each step.
  const auto low = hn::ReorderDemote2To(shorts, whole(0), whole(1));
  const auto mixed = hn::ReorderDemote2To(bytes, low, hn::ReorderDemote2To(shorts, whole(2), whole(3)));
  static constexpr int32_t kOrder[] = {0, 4, 1, 5, 2, 6, 3, 7};
  return hn::BitCast(bytes, hn::TableLookupLanes(hn::BitCast(kInts, mixed), hn::SetTableIndices(kInts, kOrder)));
#else
  const auto low = hn::OrderedDemote2To(shorts, whole(0), whole(1));
  return hn::OrderedDemote2To(bytes, low, hn::OrderedDemote2To(shorts, whole(2), whole(3)));
#endif
}

// Starts to bring these elements to the second-level cache. They may be past a buffer's end: it never faults.
template <typename T>
HWY_INLINE void fetch(const T* from, int64_t count) {
  const auto* bytes = reinterpret_cast<const char*>(from);
  for (int64_t at = 0; at < count * static_cast<int64_t>(sizeof(T)); at += 64) __builtin_prefetch(bytes + at, 0, 2);
}

// Calls body(T{}), where T is float for f32 and `Narrow` otherwise.
template <typename Narrow = Half, typename Body>
HWY_INLINE void with_type(const Tensor& tensor, const Body& body) {
  tensor.type == DType::f32 ? body(float{}) : body(Narrow{});
}

// Calls body(T{}) with the element type of a layer's spikes, which must not be bits.
template <typename Body>
HWY_INLINE void with_number(DType type, const Body& body) {
  type == DType::i8 ? body(int8_t{}) : type == DType::half ? body(Half{}) : body(float{});
}

// Writes a vector's worth of a row of bits, in order of `column`. Lanes from `left` on are written as zeros.
HWY_INLINE void store_bits(hn::Mask<decltype(kFloats)> mask, uint8_t* row, int64_t column, int64_t left) {
  uint64_t bits = hn::BitsFromMask(kFloats, mask);
  if (HWY_UNLIKELY(left < kLanes)) bits &= (uint64_t{1} << left) - 1;
  uint8_t* to = row + (column >> 3);
  if constexpr (kLanes < 8) {
    *to = static_cast<uint8_t>((column & 7) == 0 ? bits : *to | bits << (column & 7));
  } else {
    std::memcpy(to, &bits, kLanes / 8);
  }
}

HWY_INLINE hn::Mask<decltype(kFloats)> load_bits(const uint8_t* row, int64_t column) {
  uint8_t bits[8] = {};
  std::memcpy(bits, row + (column >> 3), divide_up(kLanes, 8));
  if constexpr (kLanes < 8) bits[0] >>= column & 7;
  return hn::LoadMaskBits(kFloats, bits);
}

// Marks a lambda that for_lanes() calls.
#define SPIKEFIT_LANES HWY_ATTR __attribute__((always_inline))

// Calls body(column, left) for each vector of a row. For whole vectors `left` is a constant, so they pay no test.
template <typename Body>
HWY_INLINE void for_lanes(int64_t count, const Body& body) {
  int64_t c = 0;
  for (; c + kLanes <= count; c += kLanes) body(c, kLanes);
  if (HWY_UNLIKELY(c < count)) body(c, count - c);
}

inline constexpr int64_t kGroup = 4;
template <int64_t Width>
struct Group {};

// The same with body(Group<Width>, column, left), for `Width` vectors at once: kGroup whole ones where it can, and else
// one. A recurrence then has other work to do while it waits for its last step.
template <typename Body>
HWY_INLINE void for_groups(int64_t count, const Body& body) {
  int64_t c = 0;
  for (; c + kGroup * kLanes <= count; c += kGroup * kLanes) body(Group<kGroup>(), c, kLanes);
  for (; c < count; c += kLanes) body(Group<1>(), c, count - c);
}

template <typename From, typename To>
HWY_INLINE void copy_row(const From* from, To* to, int64_t count, float factor = 1) {
  for_lanes(count,
            [=](int64_t c, int64_t left) SPIKEFIT_LANES { store(load(from + c, left) * splat(factor), to + c, left); });
}

template <typename From>
HWY_INLINE void add_row(const From* from, float* to, int64_t count, float factor = 1) {
  for_lanes(count, [=](int64_t c, int64_t left) SPIKEFIT_LANES {
    store(hn::MulAdd(load(from + c, left), splat(factor), load(to + c, left)), to + c, left);
  });
}

template <typename A, typename B>
HWY_INLINE float dot(const A* a, const B* b, int64_t count) {
  Lane sum = splat(0);
  for_lanes(count, [&](int64_t c, int64_t left)
                       SPIKEFIT_LANES { sum = hn::MulAdd(load(a + c, left), load(b + c, left), sum); });
  return total(sum);
}

// The factor that gives a row a root mean square of 1.
HWY_INLINE float inverse_rms(const float* row, int64_t count) {
  return 1 / std::sqrt(dot(row, row, count) / static_cast<float>(count) + kNormEpsilon);
}

// From the gradient of rms_norm's output to that of its input. `along` is the row's mean of gradient times value.
HWY_INLINE Lane norm_backward(Lane gradient, Lane value, Lane along, Lane inverse_rms) {
  return hn::NegMulAdd(along, value, gradient) * inverse_rms;
}
