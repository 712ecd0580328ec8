#pragma once

#include "api/options.h"
#include "jobs/store/models.h"
#include "spikefit/spikefit.h"

namespace spikefit {

struct Model::State {
  jobs::StoredModel stored;
  text::Tokenizer tokenizer;
  Device device;
  Gate gate{};
};

namespace api {

// By its id or its job's, or with `or_folder` by its path.
jobs::StoredModel find_stored(const std::string& name, bool or_folder);
Model::State open_model(const std::string& name, Device device, bool or_folder);

// The refusal of a generation or an evaluation. Its request is the model's own, so its report has no remedies.
class ModelDoesNotFit : public DoesNotFit {
 public:
  explicit ModelDoesNotFit(const DoesNotFit& refusal) : DoesNotFit(refusal) {}
};

// Admits the model's plan as a job's is admitted, and gives its engine with the weights loaded.
// `seq_len` is as for ModelFolder::spec(). The precision is the model's own unless given. Throws ModelDoesNotFit.
std::unique_ptr<Engine> admit_engine(const Model::State& model, Purpose purpose, int64_t seq_len,
                                     std::optional<Precision> precision = {});

struct Generated {
  std::string text;
  int64_t tokens = 0;
  int64_t seed = 0;
  double seconds = 0;
  FinishReason finish_reason = FinishReason::length;
};

// Called after each token with the text that it completed, which may be none, or part of a stop text.
using OnToken = std::function<void(std::string_view text, const Engine& engine)>;

// `on_text` is called after each token, also with no text.
Generated continue_text(const Model::State& model, std::string_view prompt, const GenerateOptions& options,
                        const OnText& on_text, const OnToken& on_token = {});

// As api::generate() answers, with the text given to `on_text` as it comes.
Json generate_json(const Model::State& model, const Generation& generation, const OnText& on_text);
// What api::generate() runs in its child process.
Json generate_task(const Model::State& model, const Json& options);

}  // namespace api
}  // namespace spikefit
