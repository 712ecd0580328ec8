#include "train/sampling/generation.h"

#include "base/error.h"

namespace spikefit {

int64_t generate_tokens(Engine& engine, std::span<const int32_t> prompt, int64_t max_tokens, const Sampling& sampling,
                        const TokenSink& on_token) {
  Sampler sampler(sampling);
  if (prompt.empty()) fail_field("prompt", "prompt_empty", "The prompt must have at least one token.");
  const Spec& spec = engine.spec();
  for (const int32_t token : prompt) {
    if (token >= 0 && token < spec.vocab_size) continue;
    fail(ErrorKind::invalid_request, "prompt_token_unknown",
         "The prompt has token {token}, and the model has only {vocab_size}.", token, spec.vocab_size);
  }
  if (max_tokens > spec.request.seq_len - std::ssize(prompt) + 1) {
    throw Error(ErrorKind::internal, "generate_tokens: the prompt and max_tokens are more than the plan holds.");
  }

  engine.restart();
  for (const int32_t token : prompt.first(prompt.size() - 1)) engine.feed(token);
  int32_t token = prompt.back();
  int64_t made = 0;
  while (made < max_tokens) {
    token = sampler.draw(engine.next(token), made++);
    if (!on_token(token)) break;
  }
  return made;
}

}  // namespace spikefit
