// The profile, and the count of bytes that it holds.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "cuda/tiny_model.h"
#include "stand_in.h"
#include "support/fails.h"
#include "support/scratch_folder.h"

namespace spikefit {
namespace {

struct Totals {
  int64_t launches = 0;
  double bytes = 0;
  double flops = 0;
  double seconds = 0;
};

struct Profiled : testing::Test {
  harness::StandIn& card = harness::stand_in() = {};
  const ScratchFolder folder;
  const std::string path = folder / "profile.tsv";

  Profiled() { ::setenv("SPIKEFIT_CUDA_PROFILE", path.c_str(), 1); }

  ~Profiled() override {
    ::unsetenv("SPIKEFIT_CUDA_PROFILE");
    EXPECT_EQ(card.handles, 0);
    card = {};
  }

  // Of one step, by operation and kernel. The entry "all" has the whole step.
  std::map<std::string, Totals> profile_step(const Spec& spec) const {
    std::remove(path.c_str());
    Engine engine(spec);
    if (card.effort == harness::Effort::all) engine.initialize();
    // No two tokens of a batch of up to vocab_size are alike, as the count assumes.
    engine.compute_gradient([&](int64_t index, std::span<int32_t> window) {
      for (int64_t at = index * spec.request.seq_len; int32_t& token : window) {
        token = static_cast<int32_t>(at++ % spec.vocab_size);
      }
    });
    engine.update(1, 0.01);

    std::ifstream file(path);
    std::string operation, kernel;
    std::getline(file, operation);
    EXPECT_EQ(operation, "program\tlaunch\toperation\tkernel\tbytes\tflops\tseconds");
    std::map<std::string, Totals> totals;
    Totals line;
    for (int program = 0;
         file >> program >> line.launches >> operation >> kernel >> line.bytes >> line.flops >> line.seconds;) {
      // The first program makes the weights' copies, once for a whole run.
      if (program == 0) continue;
      for (Totals* sum : {&totals[fmt::format("{} {}", operation, kernel)], &totals["all"]}) {
        *sum = {sum->launches + 1, sum->bytes + line.bytes, sum->flops + line.flops, sum->seconds + line.seconds};
      }
    }
    return totals;
  }
};

TEST_F(Profiled, EachKernelsCountIsWhatItTouches) {
  card.measures_traffic = true;
  Spec spec{{.d_model = 128, .n_heads = 2, .num_blocks = 1, .time_steps = 2, .batch_size = 6, .seq_len = 32}, 250};
  spec.request.device = Device::cuda;
  for (const NeuronType type : {NeuronType::lif, NeuronType::ilif}) {
    spec.request.neuron_type = type;
    spec.request.optimizer = type == NeuronType::lif ? Optimizer::adamw : Optimizer::muon;
    spec.request.dropout = type == NeuronType::lif ? 0 : 0.1;
    const auto totals = profile_step(spec);
    EXPECT_GT(totals.size(), 20);
    for (const auto& [name, total] : totals) {
      // Traffic is measured in whole pages, so each end of each tensor can add one. The two kernels of attention's
      // backward pass each write a part of every row of one gradient, and so touch all its pages.
      const double shared_rows = name.starts_with("AttentionBackward") ? 2 * 6 * 32 * 2 * 128 * 2 : 0;
      const double touched = total.seconds * harness::kBytesPerSecond;
      EXPECT_LE(total.bytes, 1.02 * touched) << name;
      EXPECT_GE(1.02 * total.bytes + shared_rows + 12 * 4096 * static_cast<double>(total.launches), touched) << name;
    }
  }
}

TEST_F(Profiled, AStepOfTheBasePresetMovesWhatTheManualSays) {
  card.effort = harness::Effort::none;
  Spec spec{{.d_model = 512, .n_heads = 8, .num_blocks = 6, .batch_size = 32, .seq_len = 256}, 30522};
  spec.request.device = Device::cuda;
  for (const auto& [type, rows, gigabytes] : {std::tuple{NeuronType::lif, 4, 31.5}, {NeuronType::ilif, 1, 12.9}}) {
    spec.request.neuron_type = type;
    const auto totals = profile_step(spec);
    double products = 0;
    for (const auto& [name, total] : totals) {
      fmt::print("{:40} {:4} launches {:7.3f} GB\n", name, total.launches, total.bytes / 1e9);
      if (name.ends_with("Product")) products += total.flops;
    }
    EXPECT_NEAR(totals.at("all").bytes / 1e9, gigabytes, 0.05);
    // Each matrix has three products: forward, for its own gradient, and for its input's.
    EXPECT_NEAR(products / (6.0 * 8192 * 512 * (6 * rows * 12 * 512 + 30522)), 1, 1e-3);
  }
}

TEST_F(Profiled, AFileThatCannotBeWrittenIsNamed) {
  ::setenv("SPIKEFIT_CUDA_PROFILE", (folder / "missing" / "profile.tsv").c_str(), 1);
  EXPECT_TRUE(fails(ErrorKind::io, "missing/profile.tsv, which SPIKEFIT_CUDA_PROFILE names",
                    [] { const Engine engine(tiny_spec(Device::cuda, Precision::mixed)); }));
}

}  // namespace
}  // namespace spikefit
