// The SDK's Model.
#include "api/inference.h"

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/hash.h"
#include "jobs/launch/launch.h"
#include "train/sampling/generation.h"
#include "train/sampling/stop_texts.h"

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

std::unique_ptr<Engine> api::admit_engine(const Model::State& model, Purpose purpose, int64_t seq_len,
                                          std::optional<Precision> precision) try {
  const ModelFolder& folder = model.stored.folder;
  Spec spec = folder.spec(purpose, model.device, seq_len, usable_threads());
  if (precision) spec.request.precision = *precision;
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
                                  const OnText& on_text, const OnToken& on_token) {
  Generated generated{.seed = options.seed ? *options.seed : std::stoll(random_hex(4), nullptr, 16)};
  const Sampling sampling{options.temperature, options.top_k, options.top_p, static_cast<uint64_t>(generated.seed)};
  validate(sampling);
  whole_number("max_tokens", options.max_tokens, 1, kLocalLimits.max_tokens);
  check_stop(options.stop);
  const std::vector<int32_t> tokens = prompt_tokens(model.tokenizer, prompt);
  const std::unique_ptr<Engine> engine =
      admit_engine(model, Purpose::generation, std::ssize(tokens) + options.max_tokens);

  text::StreamDecoder decoder(model.tokenizer, tokens);
  StopTexts stop(options.stop);
  const std::optional<int32_t> end_token = options.ignore_eos ? std::nullopt : model.tokenizer.end_token();
  const auto began = std::chrono::steady_clock::now();
  int64_t left = options.max_tokens;
  generated.tokens = generate_tokens(*engine, tokens, options.max_tokens, sampling, [&](int32_t token) {
    const bool ended = token == end_token, is_last = --left == 0 || ended;
    std::string piece = ended ? "" : decoder.push(token);
    // A character that is cut in two is left out; all else that the decoder held back belongs to the text.
    if (is_last) piece += decoder.finish();
    while (is_last && piece.ends_with("\uFFFD")) piece.resize(piece.size() - std::size("\uFFFD") + 1);
    if (on_token) on_token(piece, *engine);

    std::string text = stop.push(piece);
    if (is_last) text += stop.finish();
    generated.text += text;
    if (ended) generated.finish_reason = FinishReason::end_token;
    if (stop.found()) generated.finish_reason = FinishReason::stop;
    return (!on_text || on_text(text)) && !ended && !stop.found();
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
  const auto on_piece = [&](std::string_view text) { return !on_text || text.empty() || on_text(text); };
  return api::continue_text(*state_, prompt, options, on_piece).text;
}

}  // namespace spikefit
