#include "train/evaluation.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <numeric>

#include "engine/draw.h"
#include "train/tiny_run.h"

namespace spikefit {
namespace {

// The log-likelihood of a text, one token at a time, each from the start of the first window that reaches it.
double token_by_token(Engine& generator, const std::vector<int32_t>& text, int64_t seq_len, int64_t stride) {
  double sum = 0;
  for (int64_t start = 0, scored = 0; scored + 1 < std::ssize(text); start += stride) {
    generator.restart();
    for (int64_t at = start; at < start + seq_len && at + 1 < std::ssize(text); ++at) {
      const std::span<const float> logits = generator.next(text[at]);
      if (at < scored) continue;
      double total = 0;
      for (const double logit : logits) total += std::exp(logit);
      sum += logits[text[++scored]] - std::log(total);
    }
  }
  return sum;
}

TEST(Evaluation, EveryTokenButTheFirstIsScoredOnceAtAnyLengthAndStride) {
  Draw draw(19);
  for (int number = 0; number < 30; ++number) {
    SCOPED_TRACE(number);
    Spec spec = draw.spec({.d_model = 48, .num_blocks = 2, .time_steps = 3, .batch_size = 12, .seq_len = 40}, 50);
    spec.request.device = Device::cpu;
    spec.request.precision = Precision::fp32;
    spec.purpose = Purpose::evaluation;
    Engine engine(spec);
    spec.purpose = Purpose::generation;
    spec.threads = 1;
    Engine generator(spec);
    engine.initialize();
    generator.initialize();

    const int64_t seq_len = spec.request.seq_len, stride = number % 2 == 0 ? seq_len : draw.size(1, seq_len);
    std::vector<std::vector<int32_t>> texts(12);
    DocumentScorer scorer(engine, stride);
    for (std::vector<int32_t>& text : texts) {
      text.resize(draw.size(1, 3 * seq_len) - 1);
      for (int32_t& token : text) token = draw.pick(static_cast<int>(spec.vocab_size));
      scorer.add(text);
    }
    const std::vector<DocumentScorer::Result> results = scorer.finish();
    ASSERT_EQ(results.size(), texts.size());
    for (size_t at = 0; at < texts.size(); ++at) {
      const double expected = token_by_token(generator, texts[at], seq_len, stride);
      const int64_t predicted = std::max<int64_t>(0, std::ssize(texts[at]) - 1);
      EXPECT_EQ(results[at].tokens, predicted);
      EXPECT_NEAR(results[at].log_likelihood, expected, 2e-3);
      if (predicted == 0) continue;
      const WindowScores scores = evaluate_windows(engine, view_of(texts[at]), stride);
      EXPECT_EQ(scores.tokens, predicted);
      EXPECT_NEAR(scores.loss * static_cast<double>(predicted), -expected, 2e-3);
    }
  }
}

// By part: accumulates, multiply-accumulates, and the twin's multiply-accumulates.
using Counts = std::map<std::string, std::array<double, 3>>;

// Two blocks of width 8 with 4 time steps and 10 words, on a text of 2 predictions in a window with room for 16.
//
// Every matrix is zero and every embedding is ones. So the encoders see a current of 1.5: an LIF neuron fires 4 times
// and an ILIF neuron 3 times. Half of the first token's channels are late, which leaves 6 channels a token. Every
// eighth bias of `qkv` and `up` is 2, so those neurons fire 4 times and the others never, and attention reads one.
void expect_counts(Architecture architecture, NeuronType neuron_type, const Counts& expected, double synaptic) {
  Request request{.architecture = architecture, .d_model = 8, .n_heads = 1, .num_blocks = 2, .time_steps = 4};
  request.neuron_type = neuron_type;
  request.seq_len = 16;
  request.precision = Precision::fp32;
  request.connectivity = 0.25;
  Engine engine({.request = with_defaults(request, Device::cpu), .vocab_size = 10, .purpose = Purpose::evaluation});
  engine.initialize();
  for (size_t number = 0; number < engine.tensors().size(); ++number) {
    const TensorInfo& tensor = engine.tensors()[number];
    if (tensor.is_index) continue;
    std::vector<float> values(std::reduce(tensor.shape.begin(), tensor.shape.end(), int64_t{1}, std::multiplies()),
                              tensor.name == "embedding.weight" ? 1 : 0);
    const bool drives = tensor.name.ends_with("qkv.bias") || tensor.name.ends_with("up.bias");
    for (size_t at = 0; drives && at < values.size(); at += 8) values[at] = 2;
    engine.write(number, Slot::weights, 0, tensor.shape[0], values.data());
  }

  const Activity activity = evaluate_windows(engine, view_of(std::vector<int32_t>{1, 2, 3})).activity;
  Counts counts;
  for (const Activity::Part& part : activity.parts) {
    counts[part.name] = {part.accumulates, part.multiply_accumulates, part.twin_multiply_accumulates};
  }
  EXPECT_EQ(counts, expected);
  EXPECT_EQ(activity.synaptic_operations_per_token, synaptic);
  EXPECT_EQ(activity.layers.empty(), neuron_type == NeuronType::relu);
}

// Each product is blocks × spikes × fan-out. A token sees 1.5 keys on average.
TEST(Operations, OfADenseModelAreThoseCountedByHand) {
  for (const auto& [type, fired] : {std::pair(NeuronType::lif, 4.0), std::pair(NeuronType::ilif, 3.0)}) {
    expect_counts(Architecture::dense_chronospike, type,
                  {{"qkv", {2 * 6 * fired * 24, 0, 2 * 8 * 24}},
                   {"attention", {2 * (4 + 4) * 1.5, 0, 2 * (8 + 8) * 1.5}},
                   {"out", {2 * 4 * 8, 0, 2 * 8 * 8}},
                   {"up", {2 * 6 * fired * 32, 0, 2 * 8 * 32}},
                   {"down", {2 * 16 * 8, 0, 2 * 32 * 8}},
                   {"head", {0, 80, 80}}},
                  2 * (6 * fired * (24 + 32) + 4 * 8 + 16 * 8));
  }
  expect_counts(Architecture::dense_chronospike, NeuronType::relu,
                {{"qkv", {0, 384, 384}},
                 {"attention", {0, 48, 48}},
                 {"out", {0, 128, 128}},
                 {"up", {0, 512, 512}},
                 {"down", {0, 512, 512}},
                 {"head", {0, 80, 80}}},
                0);
}

// A quarter of the connections exist. LIF keeps a trace for each time step, and ILIF one for all of them.
TEST(Operations, OfASparseModelAreThoseCountedByHand) {
  for (const auto& [type, fired, traces] :
       {std::tuple(NeuronType::lif, 4.0, 4.0), std::tuple(NeuronType::ilif, 3.0, 1.0)}) {
    expect_counts(Architecture::sparse_event_memory, type,
                  {{"up", {2 * 6 * fired * 8, 0, 2 * 8 * 8}},
                   {"trace", {0, 2 * traces * 32 * 2, 2 * 32 * 2}},
                   {"down", {2 * 16 * 2, 0, 2 * 32 * 2}},
                   {"head", {0, 80, 80}}},
                  2 * (6 * fired * 8 + 16 * 2));
  }
  expect_counts(Architecture::sparse_event_memory, NeuronType::relu,
                {{"up", {0, 128, 128}}, {"trace", {0, 128, 128}}, {"down", {0, 128, 128}}, {"head", {0, 80, 80}}}, 0);
}

TEST(Activity, IsCountedInARunThatHoldsNothingOut) {
  Request request = tiny_request();
  request.validation_fraction = 0;
  Engine engine({.request = request});
  engine.initialize();
  engine.compute_gradient([](int64_t, std::span<int32_t> window) { std::ranges::fill(window, 1); });
  EXPECT_GT(engine.activity().layers.at(0).firing_rate, 0);
}

}  // namespace
}  // namespace spikefit
