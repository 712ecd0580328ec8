#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spikefit/capacity.h"
#include "spikefit/disk.h"
#include "spikefit/error.h"
#include "spikefit/job.h"
#include "spikefit/request.h"
#include "spikefit/sharing.h"

// The C++ SDK. State lives in $SPIKEFIT_HOME, shared with the command line and the server. Failures are Errors.
namespace spikefit {

// Whether the request fits now. It may fetch a named tokenizer, and changes nothing else.
Capacity capacity(const Request& request, const CapacityOptions& options = {});

// Files and folders of text, and how to read them. "-" is the standard input.
struct Text {
  std::vector<std::filesystem::path> paths;
  std::optional<std::string> encoding;
  std::optional<std::string> text_field;
  std::optional<std::string> delimiter;
};

enum class TokenizerKind { bpe, word };

struct TokenizerOptions {
  TokenizerKind kind = TokenizerKind::bpe;
  std::optional<int64_t> vocab_size;  // The most tokens. Unless given: 8,192 for `bpe`, and every word for `word`.
  std::string name;                   // Made from its digest unless given.
};

// Learns a tokenizer from a text, and returns the name to give as a request's `tokenizer`.
std::string train_tokenizer(const Text& text, const TokenizerOptions& options = {});

struct Gate {
  // Called with each refusal. Returning true asks again, with the same request, a second later.
  std::function<bool(const Capacity&)> on_refusal;
  // Called when the check has passed, just before the job starts.
  std::function<void()> on_admission;
  // Called now and then while another launch holds the device, with a sentence that names it. Returning false gives up.
  std::function<bool(const Message&)> on_wait;
};

// Called ten or more times a second, and once more when the job has ended.
using OnProgress = std::function<void(const Job&)>;

struct TrainOptions {
  Text text;                                 // With no paths: the request's dataset, else the built-in sample.
  std::optional<std::filesystem::path> out;  // Also write the model folder here. It must be missing or empty.
  Gate gate;
  Text validation;  // With paths: validate on this text, and hold nothing out of the training text.
  // Called with each sentence about the launch, such as which text it took.
  std::function<void(const Message&)> on_note;
};

// Checks the request and starts a worker process, which outlives the caller. Throws DoesNotFit or InvalidRequest,
// and then there is no job.
Job start(const Request& request, const TrainOptions& options = {});
// Checks again, and restarts a cancelled, interrupted or failed job from its last checkpoint.
// A `gpu` replaces the one in the job's request.
Job resume(const std::string& job_id, const Gate& gate = {}, const std::optional<std::string>& gpu = {});
// The job once it has ended, failed or not.
Job wait(const std::string& job_id, const OnProgress& on_progress = {});
// start(), then wait().
Job train(const Request& request, const TrainOptions& options = {}, const OnProgress& on_progress = {});
Job find_job(const std::string& job_id);
// Asks the job to save a checkpoint and end, and returns at once. `force` ends it in mid-step, without one, and
// returns within a few seconds.
Job cancel(const std::string& job_id, bool force = false);

// What clean() removed, or would remove.
struct Cleanup {
  int64_t checkpoint_bytes = 0;    // Checkpoints of completed jobs.
  int64_t text_bytes = 0;          // Stored texts and token caches.
  int64_t leftover_bytes = 0;      // What killed processes left half written.
  bool busy = false;               // A launch or an upload was under way, so only checkpoints were looked at.
  bool dry_run = false;            // Nothing was removed.
  std::vector<std::string> paths;  // The files and folders, relative to the home folder.

  int64_t freed_bytes() const { return checkpoint_bytes + text_bytes + leftover_bytes; }
};

// Removes what no job or model needs. With `dry_run`, it only counts.
Cleanup clean(bool dry_run = false);

struct GenerateOptions {
  int64_t max_tokens = 200;
  double temperature = 0.8;       // 0 takes the likeliest token.
  int64_t top_k = 0;              // 0 keeps all.
  double top_p = 1;               // 1 keeps all.
  std::optional<int64_t> seed;    // A fresh one unless given.
  std::vector<std::string> stop;  // The text ends just before the first of these.
  bool ignore_eos = false;        // Go on past the tokenizer's end token.
};

// Called with each new run of whole UTF-8 characters. Returning false stops.
using OnText = std::function<bool(std::string_view)>;

// How a text is cut into windows, and run. Every token but the first is scored once.
struct EvaluateOptions {
  std::optional<int64_t> seq_len;  // The tokens that a window predicts; the model's own unless given.
  std::optional<int64_t> stride;   // From one window's start to the next: 1 to `seq_len`, which is the default.
  Precision precision = Precision::fp32;
};

// An estimate of the whole model's work for one token.
struct Operations {
  struct Part {
    std::string name;
    double accumulates = 0;
    double multiply_accumulates = 0;
  };

  double accumulates = 0;
  double multiply_accumulates = 0;
  std::vector<Part> parts;
};

// docs/evaluation.md explains each figure.
struct Evaluation {
  struct Layer {
    std::string name;
    double firing_rate = 0;
  };

  // The same model with neurons that do not spike.
  struct Twin {
    Operations operations_per_token;
    double energy_pj_per_token = 0;
  };

  double loss = 0;  // Nats per token.
  double perplexity = 0;
  std::optional<double> bits_per_byte;                  // Only where the tokens give the text back.
  std::optional<double> synaptic_operations_per_token;  // Only where the neurons spike.
  std::vector<Layer> layers;                            // None where they do not.
  int64_t tokens = 0;
  int64_t seq_len = 0;
  std::string text_summary;  // A line on which text was taken, and what was left out.
  int64_t stride = 0;
  Precision precision = Precision::fp32;
  double unknown_token_share = 0;
  int64_t words = 0;
  std::optional<double> word_perplexity;  // Not set for a text with no words, or where it overflows.
  Operations operations_per_token;
  double energy_pj_per_token = 0;
  Twin non_spiking_twin;
};

struct Score {
  double log_likelihood = 0;  // In nats.
  int64_t tokens = 0;         // Those scored: all of the document's but its first.
};

// A trained model whose files have been verified. Each call is admitted as a job is, and gives its memory back when
// it returns. One that does not fit throws DoesNotFit.
class Model {
 public:
  struct State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  // What it was trained with. To train it further, start from a copy of this and set `base_model_id`.
  const Request& request() const;
  // The text that follows the prompt.
  std::string generate(std::string_view prompt, const GenerateOptions& options = {}, const OnText& on_text = {}) const;
  Evaluation evaluate(const Text& text, std::optional<int64_t> seq_len = {}) const;
  Evaluation evaluate(const Text& text, const EvaluateOptions& options) const;
  // As one text, of which each string is a document.
  Evaluation evaluate_texts(const std::vector<std::string>& texts, const EvaluateOptions& options = {}) const;
  // A score for each string, by itself.
  std::vector<Score> score(const std::vector<std::string>& texts, const EvaluateOptions& options = {}) const;
  // A score for each document of the files, or for each line.
  std::vector<Score> score_files(const Text& text, const EvaluateOptions& options = {}, bool by_line = false) const;

 private:
  std::shared_ptr<const State> state_;
};

// `model` is a model id, a job id (its last checkpoint) or a model folder.
// Each generation and evaluation passes `gate`, as a job does.
Model load(const std::string& model, std::optional<Device> device = {}, Gate gate = {});

}  // namespace spikefit
