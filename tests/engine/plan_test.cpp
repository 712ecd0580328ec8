#include <gtest/gtest.h>

#include <cmath>
#include <fstream>

#include "draw.h"
#include "memory/arena.h"
#include "model/engine.h"
#include "model/plan/slices.h"
#include "support/fails.h"

namespace spikefit {
namespace {

const Request kLargest{.d_model = 16384, .num_blocks = 256, .time_steps = 64, .batch_size = 65536, .seq_len = 32768};

TEST(Footprint, HasThePolicysParameterCountAndAddsUp) {
  Draw draw(3);
  for (int number = 0; number < 500; ++number) {
    Spec spec = draw.spec(kLargest, 300000);
    spec.request.architecture = Architecture::dense_chronospike;
    const int64_t v = spec.vocab_size, d = spec.request.d_model;
    const Footprint found = footprint(spec);
    ASSERT_EQ(found.parameters, 2 * v * d + v + d + 1 + spec.request.num_blocks * (12 * d * d + 9 * d));
    const double bytes = spec.request.optimizer == Optimizer::muon ? 12 : 16;
    ASSERT_GE(found.optimizer_mb, bytes * static_cast<double>(found.parameters) / (1 << 20));
    double sum = 0;
    for (const auto& part : found.breakdown) sum += part.mb;
    ASSERT_NEAR(sum, found.planned_mb, 1e-12 * sum);
    // Only the activations depend on how much text a step reads.
    spec.request.batch_size += 1;
    spec.request.seq_len += 1;
    ASSERT_EQ(footprint(spec).optimizer_mb, found.optimizer_mb);
  }
}

TEST(Footprint, NeverFallsAsASizeGrowsOnTheSameTracks) {
  Draw draw(4);
  for (int number = 0; number < 3000; ++number) {
    const Request most = number % 2 == 0 ? kLargest : Request{.d_model = 600, .batch_size = 20, .seq_len = 400};
    Spec spec = draw.spec(most, 300000);
    spec.threads = static_cast<int>(draw.size(1, 20));
    for (int field = 0; field < 7; ++field) {
      Spec larger = spec;
      Request& request = larger.request;
      const int64_t more = draw.size(1, 4);
      if (field == 0) request.d_model += more * request.n_heads;
      if (field == 1) request.num_blocks += more;
      if (field == 2) request.time_steps = std::min<int64_t>(64, request.time_steps + more);
      if (field == 3) request.batch_size += more;
      if (field == 4) request.seq_len += more;
      if (field == 5)
        request.micro_batch_size = std::min(request.batch_size, request.micro_batch_size.value_or(65536) + more);
      if (field == 6) larger.vocab_size += more;
      if (tracks_of(larger) != tracks_of(spec)) continue;
      ASSERT_GE(footprint(larger).planned_mb, footprint(spec).planned_mb) << number << " " << field;
    }
  }
}

TEST(Footprint, OnManyThreadsHoldsOnlyWhatTheRunUses) {
  const Spec spec{
      {.num_blocks = 4, .batch_size = 64, .seq_len = 129, .device = Device::cpu}, 256, Purpose::training, 32};
  Spec on_tracks = spec;
  on_tracks.request.seq_len = 128;
  ASSERT_EQ(tracks_of(spec), 1);
  ASSERT_EQ(tracks_of(on_tracks), 32);
  // Tracks have 31 more copies of the blocks' gradient, of 3 MiB each, and a plan without them does not pay for those.
  EXPECT_LT(footprint(spec).planned_mb, footprint(on_tracks).planned_mb - 60);
}

// Besides its workspace and kernel scratch, a thread adds at most its 128 tokens of a slice.
TEST(Footprint, HasNoGradientForEachOfManyThreads) {
  for (const int64_t d_model : {128, 256, 320}) {
    for (const int64_t seq_len : {16, 128, 512}) {
      Spec spec{{.d_model = d_model,
                 .num_blocks = 24,
                 .time_steps = 1,
                 .batch_size = 64,
                 .seq_len = seq_len,
                 .device = Device::cpu}};
      const double alone = footprint(spec).activation_mb;
      spec.threads = 64;
      const double tokens_mb = 128.0 * 24 * 17 * static_cast<double>(d_model) / (1 << 20);
      EXPECT_LT(footprint(spec).activation_mb, alone + 64 * (tokens_mb + 3) + 128) << d_model << " " << seq_len;
    }
  }
}

TEST(Footprint, IsLinearInTheSequenceAndHasNoBufferOfBatchByVocabulary) {
  for (const Device device : {Device::cpu, Device::cuda}) {
    const auto activations = [&](int64_t seq_len, int64_t vocab_size) {
      return footprint({{.batch_size = 2, .seq_len = seq_len, .device = device}, vocab_size}).activation_mb;
    };
    EXPECT_LE(activations(32768, 256), 8 * activations(4096, 256));
    EXPECT_LT(activations(32768, 50000) - activations(32768, 256), 65536.0 * 50000 * 2 / (1 << 20) / 10);
  }
}

TEST(Footprint, OfMuonKeepsOneMomentForTheBlocksMatrices) {
  Spec spec{{.d_model = 512, .num_blocks = 6, .device = Device::cpu}};
  const Footprint adamw = footprint(spec);
  spec.request.optimizer = Optimizer::muon;
  const Footprint muon = footprint(spec);
  constexpr int64_t kMatrixBytes = int64_t{4} * 6 * 12 * 512 * 512;
  EXPECT_EQ(adamw.weight_bytes, 4 * adamw.parameters);
  EXPECT_EQ(adamw.optimizer_state_bytes, 8 * adamw.parameters);
  EXPECT_EQ(muon.optimizer_state_bytes, adamw.optimizer_state_bytes - kMatrixBytes);
  EXPECT_EQ(muon.planned_mb, adamw.planned_mb - (kMatrixBytes >> 20));
}

TEST(Footprint, OfCountsDoesNotGrowWithTheTimeSteps) {
  for (const Device device : {Device::cpu, Device::cuda}) {
    Spec spec{{.time_steps = 2, .neuron_type = NeuronType::ilif, .device = device}};
    const double few = footprint(spec).planned_mb;
    spec.request.time_steps = 64;
    EXPECT_EQ(footprint(spec).planned_mb, few);
  }
}

TEST(Footprint, OfSparseBlocksFollowsTheirConnectivity) {
  const auto per_block = [](double connectivity) {
    Spec spec{{.architecture = Architecture::sparse_event_memory,
               .d_model = 1000,
               .device = Device::cpu,
               .connectivity = connectivity}};
    const double two = footprint(spec).optimizer_mb;
    spec.request.num_blocks = 3;
    return footprint(spec).optimizer_mb - two;
  };
  EXPECT_NEAR(per_block(0.05) / per_block(1), 0.05, 0.001);
  EXPECT_NEAR(per_block(0.25) / per_block(1), 0.25, 0.001);
}

TEST(Footprint, OfTheLargestRequestDoesNotOverflow) {
  Spec spec{kLargest, 250002};
  spec.request.device = Device::cuda;
  spec.request.precision = Precision::fp32;
  // Each of 256 blocks saves 10 margins for each of 2^14 channels of 2^37 rows.
  EXPECT_GT(footprint(spec).planned_mb, 256 * 10 * 4 * std::ldexp(1, 14 + 37 - 20));
  EXPECT_TRUE(fails(ErrorKind::out_of_memory, "No machine has", [&] { const Engine engine(spec); }));
}

// The sizes of this process's mappings that were advised to use huge pages, as only an arena is.
std::vector<int64_t> resident_arena_kib() {
  std::ifstream maps("/proc/self/smaps");
  std::vector<int64_t> sizes;
  int64_t resident = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.starts_with("Rss:")) resident = std::stoll(line.substr(4));
    if (line.starts_with("VmFlags:") && line.find(" hg") != std::string::npos) sizes.push_back(resident);
  }
  return sizes;
}

TEST(Engine, TakesExactlyThePlannedBytes) {
  Draw draw(5);
  for (int number = 0; number < 12; ++number) {
    Spec spec = draw.spec({.d_model = 200, .num_blocks = 4, .time_steps = 8, .batch_size = 30, .seq_len = 200}, 5000);
    spec.request.device = Device::cpu;
    spec.purpose = static_cast<Purpose>(number % 3);
    const double planned_kib = footprint(spec).planned_mb * 1024;
    const Engine engine(spec);
    EXPECT_EQ(engine.footprint().planned_mb * 1024, planned_kib);
    EXPECT_EQ(resident_arena_kib(), std::vector{static_cast<int64_t>(std::ceil(planned_kib / 4)) * 4});
  }
}

}  // namespace
}  // namespace spikefit
