// Compiles every kernel once for each vector target. The "-inl.h" files have no guards, and are included only here.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <numbers>
#include <numeric>
#include <utility>

#include "backend/constants.h"
#include "backend/cpu/avx2.h"
#include "backend/cpu/context.h"
#include "backend/cpu/dither.h"
#include "backend/cpu/tilings.h"
#include "backend/dropout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace spikefit::cpu::HWY_NAMESPACE {
namespace {

// Each uses those above it.
// clang-format off
#include "backend/cpu/lanes-inl.h"
#include "backend/lane_maths.h"
#include "backend/cpu/fire-inl.h"
#include "backend/cpu/events-inl.h"
#include "backend/cpu/embed-inl.h"
#include "backend/cpu/encode-inl.h"
#include "backend/cpu/dropout-inl.h"
#include "backend/cpu/quantize-inl.h"
#include "backend/cpu/transpose-inl.h"
#include "backend/cpu/dense-inl.h"
#include "backend/cpu/linear-inl.h"
#include "backend/cpu/small_product-inl.h"
#include "backend/cpu/head-inl.h"
#if HWY_TARGET == HWY_AVX2
#include "backend/cpu/attention_events-inl.h"
#endif
#include "backend/cpu/attention-inl.h"
#include "backend/cpu/trace-inl.h"
#include "backend/cpu/readout-inl.h"
#include "backend/cpu/head_gradient-inl.h"
#include "backend/cpu/loss-inl.h"
#include "backend/cpu/weights-inl.h"
#include "backend/cpu/optimizer-inl.h"
// clang-format on

void run_op(const Context& context, const Op& op) {
  std::visit([&](const auto& typed) HWY_ATTR { run(context, typed); }, op);
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace spikefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spikefit::cpu {
namespace {

HWY_EXPORT(run_op);
HWY_EXPORT(target_name);

size_t target_index() {
  static const size_t index = [] {
    hwy::ChosenTarget chosen;
    chosen.Update(hwy::SupportedTargets() & allowed_vector_targets());
    return chosen.GetIndex();
  }();
  return index;
}

}  // namespace

void run_kernel(const Context& context, const Op& op) { HWY_DISPATCH_TABLE(run_op)[target_index()](context, op); }

const char* vector_target() { return HWY_DISPATCH_TABLE(target_name)[target_index()](); }

}  // namespace spikefit::cpu
#endif
