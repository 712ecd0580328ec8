// The SDK's Model.
#include "api/inference.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/hash.h"
#include "jobs/home.h"
#include "jobs/launch/launch.h"
#include "jobs/locks.h"
#include "request/fields.h"
#include "text/datasets/token_file.h"
#include "train/evaluation.h"
#include "train/sampling/generation.h"

namespace spikefit {
namespace {

// CUDA loads a kernel when it first runs, so a card's free memory is not final until then.
void load_kernels(Engine& engine) {
  if (engine.spec().purpose == Purpose::generation) {
    engine.next(0);
  } else {
    engine.evaluate(1, [](int64_t, std::span<int32_t> window) { std::ranges::fill(window, 0); });
  }
}

// A model needs a token to continue. For an empty prompt it gets a newline, or a full stop if its tokenizer drops
// those.
std::vector<int32_t> prompt_tokens(const text::Tokenizer& tokenizer, std::string_view prompt) {
  for (const std::string_view text : {prompt, std::string_view("\n"), std::string_view(".")}) {
    if (std::vector<int32_t> tokens = tokenizer.encode(text); !tokens.empty()) return tokens;
  }
  fail_field("prompt", "prompt_has_no_token", "This model's tokenizer finds no token in the prompt.");
}

// The bytes behind the predicted tokens: all but the first token and the end that fills no window.
int64_t scored_bytes(const text::Tokenizer& tokenizer, const text::TokenFile& file, int64_t scored) {
  if (tokenizer.is_byte()) return scored;
  std::vector<int32_t> others(static_cast<size_t>(file.view.count - scored));
  file.view.copy(0, std::span(others).first(1));
  file.view.copy(scored + 1, std::span(others).subspan(1));
  return std::max<int64_t>(1, file.text_bytes - std::ssize(tokenizer.decode(others)));
}

}  // namespace

jobs::StoredModel api::find_stored(const std::string& name, bool or_folder) {
  std::error_code ignored;
  if (or_folder && fs::is_directory(name, ignored)) return {ModelFolder(name)};
  jobs::Database store;
  if (or_folder && !jobs::is_model_or_job(store, name)) {
    fail(ErrorKind::not_found, "unknown_model_name", "{name:.200} is not a model id, a job id or a model folder.",
         name);
  }
  return jobs::open_model(store, name);
}

Model::State api::open_model(const std::string& name, Device device, bool or_folder) {
  jobs::StoredModel stored = find_stored(name, or_folder);
  text::Tokenizer tokenizer = jobs::tokenizer_of(stored.folder);
  return {std::move(stored), std::move(tokenizer), device};
}

std::unique_ptr<Engine> api::admit_engine(const Model::State& model, Purpose purpose, int64_t seq_len) try {
  const ModelFolder& folder = model.stored.folder;
  Spec spec = folder.spec(purpose, model.device, seq_len, usable_threads());
  Request trained_with = folder.config().request;
  trained_with.device = model.device;
  const CapacityQuery query{
      .request = spec.request, .vocab_size = spec.vocab_size, .threads = spec.threads, .purpose = purpose};
  jobs::Peers alone;
  jobs::Admission admission = jobs::admit(trained_with, query, model.gate, alone);
  if (model.gate.on_admission) model.gate.on_admission();

  spec.gpu_ordinal = ordinal_of(admission.memory);
  std::unique_ptr<Engine> engine = jobs::allocate(spec);
  if (model.device == Device::cuda) load_kernels(*engine);
  admission.device_lock = Descriptor();
  folder.load_weights(*engine);
  return engine;
} catch (const DoesNotFit& refusal) {
  throw ModelDoesNotFit(refusal);
}

api::Generated api::continue_text(const Model::State& model, std::string_view prompt, const GenerateOptions& options,
                                  const OnToken& on_token) {
  Generated generated{.seed = options.seed ? *options.seed : std::stoll(random_hex(4), nullptr, 16)};
  const Sampling sampling{options.temperature, options.top_k, options.top_p, static_cast<uint64_t>(generated.seed)};
  validate(sampling);
  whole_number("max_tokens", options.max_tokens, 1, kLocalLimits.max_tokens);
  const std::vector<int32_t> tokens = prompt_tokens(model.tokenizer, prompt);
  const std::unique_ptr<Engine> engine =
      admit_engine(model, Purpose::generation, std::ssize(tokens) + options.max_tokens);

  text::StreamDecoder decoder(model.tokenizer, tokens);
  const auto began = std::chrono::steady_clock::now();
  int64_t left = options.max_tokens;
  generated.tokens = generate_tokens(*engine, tokens, options.max_tokens, sampling, [&](int32_t token) {
    std::string piece = decoder.push(token);
    // A character that the limit cuts in two is left out; all else that the decoder held back belongs to the text.
    if (--left == 0) piece += decoder.finish();
    while (left == 0 && piece.ends_with("\uFFFD")) piece.resize(piece.size() - std::size("\uFFFD") + 1);
    generated.text += piece;
    return on_token(piece, *engine);
  });
  generated.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  return generated;
}

Model load(const std::string& model, std::optional<Device> device, Gate gate) {
  auto state = std::make_shared<Model::State>(api::open_model(model, device ? *device : default_device(), true));
  state->gate = std::move(gate);
  state->stored.folder.verify();
  return Model(std::move(state));
}

const Request& Model::request() const { return state_->stored.folder.config().request; }

std::string Model::generate(std::string_view prompt, const GenerateOptions& options, const OnText& on_text) const {
  const auto on_token = [&](std::string_view text, const Engine&) { return !on_text || text.empty() || on_text(text); };
  return api::continue_text(*state_, prompt, options, on_token).text;
}

Evaluation Model::evaluate(const Text& text, std::optional<int64_t> seq_len) const {
  const Field& field = *find_field("seq_len");
  const int64_t window = api::whole_number(field.name, seq_len.value_or(request().seq_len), std::llround(field.minimum),
                                           std::llround(field.maximum));
  if (text.paths.empty())
    fail(ErrorKind::invalid_request, "evaluation_needs_files", "An evaluation needs files to read.");
  text::Dataset dataset;
  const text::TokenFile file = [&] {
    const Descriptor lease = jobs::lease_home();
    dataset = jobs::store_text(text, text::Use::validate);
    return text::prepare_tokens(jobs::home_path(), dataset, state_->tokenizer);
  }();
  require_window(file.view.count, window);
  const WindowScores scores = evaluate_windows(*api::admit_engine(*state_, Purpose::evaluation, window), file.view);

  const double bits = scores.loss * static_cast<double>(scores.tokens) / std::numbers::ln2;
  Evaluation evaluation{
      .loss = scores.loss,
      .perplexity = std::exp(scores.loss),
      .bits_per_byte = bits / static_cast<double>(scored_bytes(state_->tokenizer, file, scores.tokens)),
      .synaptic_operations_per_token = scores.activity.synaptic_operations_per_token,
      .tokens = scores.tokens,
      .seq_len = window,
      .text_summary = text::summary(dataset).text};
  for (const auto& [name, rate] : scores.activity.layers) evaluation.layers.push_back({name, rate});
  return evaluation;
}

}  // namespace spikefit
