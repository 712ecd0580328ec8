#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace spikefit {

enum class Architecture { dense_chronospike, sparse_event_memory };
enum class NeuronType { lif, evo_lif, izhikevich, ilif, relu };
enum class Device { cuda, cpu };
enum class Precision { mixed, fp32 };
enum class Optimizer { adamw, muon };

// What to train. docs/request.md gives each field's meaning and limits, and the rule behind each empty default.
struct Request {
  Architecture architecture = Architecture::dense_chronospike;
  int64_t d_model = 128;
  int64_t n_heads = 4;
  int64_t num_blocks = 2;
  int64_t time_steps = 4;
  int64_t batch_size = 16;
  int64_t seq_len = 64;
  std::string tokenizer = "byte";
  NeuronType neuron_type = NeuronType::lif;
  double learning_rate = 1e-4;

  std::optional<int64_t> steps;
  std::optional<int64_t> epochs;
  std::optional<Device> device;
  Precision precision = Precision::mixed;
  std::optional<int64_t> micro_batch_size;
  double connectivity = 0.25;
  std::optional<std::string> dataset;
  double validation_fraction = 0.1;
  std::optional<int64_t> eval_every;
  int64_t eval_tokens = 262144;
  std::optional<std::string> name;
  std::optional<std::string> base_model_id;
  int64_t seed = 0;
  double weight_decay = 0.1;
  std::optional<int64_t> warmup_steps;
  double grad_clip = 1.0;
  std::optional<int64_t> checkpoint_every;
  std::optional<std::string> validation_dataset;
  double threshold = 1;
  double leak = 0.5;
  double firing_penalty = 0;
  double dropout = 0;
  Optimizer optimizer = Optimizer::adamw;
  std::optional<std::string> gpu;  // A visible card's index, such as "2", or its UUID, or "any".

  bool operator==(const Request&) const = default;
};

}  // namespace spikefit
