// Whole steps on the card, against the CPU's in fp32, within the tolerances of docs/models.md.

#include <cmath>
#include <numeric>

#include "cuda/rig.h"
#include "cuda/tiny_model.h"

namespace spikefit {
namespace {

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), std::multiplies<double>());
}

double cosine(const std::vector<float>& a, const std::vector<float>& b) {
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

Spec on_cpu(Spec spec) {
  spec.request.device = Device::cpu;
  spec.request.precision = Precision::fp32;
  return spec;
}

struct Model : OnCard {
  Spec spec = tiny_spec(Device::cuda, precision());
  const bool fp32 = precision() == Precision::fp32;
  const double loss_within = fp32 ? 0.001 : 0.01;
  const double least_cosine = fp32 ? 0.999 : 0.98;

  // The windows are taken two and then one, so that the masks must follow them.
  void use_every_setting() {
    spec.request.threshold = 0.8;
    spec.request.firing_penalty = 3;
    spec.request.dropout = 0.2;
    spec.request.micro_batch_size = 2;
  }

  void compare_step() {
    Engine cpu(on_cpu(spec));
    Engine card(spec);
    for (Engine* engine : {&cpu, &card}) {
      engine->initialize();
      engine->compute_gradient(tiny_windows);
    }
    const double alike = cosine(read_all(cpu, Slot::gradient), read_all(card, Slot::gradient));
    RecordProperty("cosine " + std::to_string(static_cast<int>(spec.request.neuron_type)), std::to_string(alike));
    EXPECT_GE(alike, least_cosine);
    if (spec.request.neuron_type != NeuronType::relu) {
      EXPECT_NEAR(card.activity().layers.back().firing_rate, cpu.activity().layers.back().firing_rate, loss_within);
    }
    const StepResult expected = cpu.update(1, 0.003);
    const StepResult actual = card.update(1, 0.003);
    EXPECT_TRUE(actual.applied);
    EXPECT_NEAR(actual.loss, expected.loss, loss_within);
    EXPECT_NEAR(actual.gradient_norm / expected.gradient_norm, 1, 3 * (1 - least_cosine));

    // The new weights, through their 16-bit copies. With micro-batches of two, the last window is taken alone.
    const auto tokens = static_cast<double>(3 * spec.request.seq_len);
    const double after = card.evaluate(3, tiny_windows) / tokens;
    EXPECT_NEAR(after, cpu.evaluate(3, tiny_windows) / tokens, loss_within);
    EXPECT_LT(after, actual.loss - 0.05);
  }

  // The windows are shorter than those of the plan.
  void compare_token_losses() {
    spec.purpose = Purpose::evaluation;
    Engine cpu(on_cpu(spec));
    Engine card(spec);
    const int64_t length = spec.request.seq_len - 2;
    const auto mean_loss = [&](Engine& engine) {
      engine.initialize();
      double sum = 0;
      for (const float loss : engine.token_losses(2, length, tiny_windows)) sum += loss;
      return sum / static_cast<double>(2 * length);
    };
    EXPECT_NEAR(mean_loss(card), mean_loss(cpu), loss_within);
  }

  void compare_generation() {
    spec.purpose = Purpose::generation;
    Engine cpu(on_cpu(spec));
    Engine card(spec);
    // Of several tokens, since in so small a model one flipped spike moves a token's logits far.
    const auto logits_of = [](Engine& engine) {
      engine.initialize();
      engine.feed(40);
      engine.restart();
      engine.feed(3);
      std::vector<float> all;
      for (const int32_t token : {42, 0, 3, 7, 1, 0, 19, 2})
        std::ranges::copy(engine.next(token), std::back_inserter(all));
      return all;
    };
    EXPECT_GE(cosine(logits_of(cpu), logits_of(card)), least_cosine);
    if (spec.request.neuron_type != NeuronType::relu) {
      EXPECT_EQ(card.raster().front().fired, cpu.raster().front().fired);
    }
  }
};

TEST_P(Model, DenseStep) { compare_step(); }

// Sizes at which cuBLASLt takes the kernels of real runs, and attention takes several tiles.
TEST_P(Model, WideSteps) {
  if (!on_real_card()) GTEST_SKIP() << "It would take the host harness minutes.";
  spec.request.d_model = 256;
  spec.request.n_heads = 4;
  spec.request.num_blocks = 4;
  spec.request.time_steps = 4;
  spec.request.seq_len = 200;
  for (const NeuronType type : {NeuronType::lif, NeuronType::ilif, NeuronType::relu}) {
    spec.request.neuron_type = type;
    compare_step();
  }
}

TEST_P(Model, DenseStepInMicroBatches) {
  spec.request.d_model = 27;
  spec.request.n_heads = 3;
  spec.request.num_blocks = 1;
  spec.request.neuron_type = NeuronType::izhikevich;
  spec.request.batch_size = 5;
  spec.request.micro_batch_size = 2;
  compare_step();
}

TEST_P(Model, SparseStep) {
  spec.request.architecture = Architecture::sparse_event_memory;
  spec.request.neuron_type = NeuronType::evo_lif;
  compare_step();
}

TEST_P(Model, CountingStepWithMuonAndEverySetting) {
  spec.request.neuron_type = NeuronType::ilif;
  spec.request.optimizer = Optimizer::muon;
  // Muon magnifies rounding in the directions that a gradient lacks, so the batch has more tokens than channels.
  spec.request.seq_len = 24;
  use_every_setting();
  compare_step();
}

TEST_P(Model, SpikingStepWithEverySetting) {
  spec.request.num_blocks = 1;
  spec.request.leak = 0.8;
  use_every_setting();
  compare_step();
}

TEST_P(Model, RectifiedStepAtOddSizes) {
  spec.request.neuron_type = NeuronType::relu;
  spec.request.optimizer = Optimizer::muon;
  spec.request.d_model = 27;
  spec.request.n_heads = 3;
  use_every_setting();
  compare_step();
}

TEST_P(Model, SparseCountingStep) {
  spec.request.architecture = Architecture::sparse_event_memory;
  spec.request.neuron_type = NeuronType::ilif;
  spec.request.d_model = 27;
  compare_step();
}

TEST_P(Model, DenseGeneration) {
  for (const NeuronType type : {NeuronType::lif, NeuronType::ilif, NeuronType::relu}) {
    spec.request.neuron_type = type;
    compare_generation();
  }
}

TEST_P(Model, TokenLosses) { compare_token_losses(); }

TEST_P(Model, SparseGeneration) {
  spec.request.architecture = Architecture::sparse_event_memory;
  compare_generation();
}

// One of 2^20 ranks has a loss that counts for 3e-8 a token. Unscaled, its gradients would vanish in fp16.
TEST_P(Model, TinyGradientsKeepTheirPrecision) {
  spec.request.num_blocks = 1;
  spec.request.firing_penalty = 3;
  const auto gradient = [&](int ranks) {
    spec.ranks = ranks;
    spec.request.batch_size = 3 * int64_t{ranks};
    Engine card(spec);
    card.initialize();
    card.compute_gradient(tiny_windows);
    std::vector<float> values = read_all(card, Slot::gradient);
    for (float& value : values) value *= static_cast<float>(ranks);
    return values;
  };
  EXPECT_TRUE(gradient(1) == gradient(1 << 20));
}

TEST_P(Model, ResumingIsExact) {
  spec.request.num_blocks = 1;
  spec.request.optimizer = Optimizer::muon;
  spec.request.dropout = 0.1;
  const auto step = [](Engine& engine, int64_t number) {
    engine.compute_gradient(tiny_windows, {}, {number});
    engine.update(number, 0.01);
  };
  Engine whole(spec);
  whole.initialize();
  step(whole, 1);

  vary_schedule(true);
  Engine resumed(spec);
  copy_state(whole, resumed);
  step(resumed, 2);
  vary_schedule(false);
  step(whole, 2);
  EXPECT_TRUE(read_all(whole, Slot::weights) == read_all(resumed, Slot::weights));
}

SPIKEFIT_TEST_EACH_MODE(Model);

}  // namespace
}  // namespace spikefit
