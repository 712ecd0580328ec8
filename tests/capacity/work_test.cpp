#include "model/plan/work.h"

#include <gtest/gtest.h>

#include "request/request.h"

namespace spikefit {
namespace {

using enum WorkKind;

double amount(const Work& work, WorkKind kind) { return work[static_cast<size_t>(kind)]; }

Spec spec_on(Device device, int threads = 1) {
  const Request request{.d_model = 64, .num_blocks = 5, .time_steps = 3, .batch_size = 8, .seq_len = 32};
  return {.request = with_defaults(request, device), .vocab_size = 1024, .threads = threads};
}

TEST(Work, CountsEveryProductOfEveryBlockAndWindow) {
  constexpr double kTokens = 8 * 32, kBlocks = kTokens * 3 * 5 * 12 * 64 * 64, kHead = kTokens * 1024 * 64;
  for (const Spec& spec : {spec_on(Device::cpu), spec_on(Device::cpu, 4), spec_on(Device::cuda)}) {
    const BatchWork work = work_of(spec);
    for (const WorkKind kind : {spike_product, spike_weight_gradient, input_gradient}) {
      EXPECT_EQ(amount(work.step, kind), kBlocks);
    }
    EXPECT_EQ(amount(work.step, head_product), 3 * kHead);
    EXPECT_EQ(amount(work.validation, spike_product), kBlocks);
    EXPECT_EQ(amount(work.validation, head_product), kHead);
    EXPECT_EQ(amount(work.validation, input_gradient), 0);
    EXPECT_EQ(work.weights, static_cast<double>(footprint(spec).parameters));
  }
}

TEST(Work, IsOfOneRankAndCountsAnIdleTrack) {
  const double whole = amount(work_of(spec_on(Device::cpu)).step, spike_product);
  Spec shared = spec_on(Device::cpu);
  shared.ranks = 2;
  EXPECT_EQ(amount(work_of(shared).step, spike_product), whole / 2);
  Spec uneven = spec_on(Device::cpu, 4);
  uneven.request.batch_size = 7;
  uneven.request.micro_batch_size = 7;
  EXPECT_EQ(amount(work_of(uneven).step, spike_product), whole);
}

}  // namespace
}  // namespace spikefit
