#include "train/sampling/generation.h"

#include "base/error.h"

namespace spikefit {

int64_t generate_tokens(Engine& engine, std::span<const int32_t> prompt, int64_t max_tokens, const Sampling& sampling,
                        const TokenSink& on_token) {
  Sampler sampler(sampling);
  if (prompt.empty()) throw InvalidRequest("prompt", "The prompt must have at least one token.");
  const Spec& spec = engine.spec();
  for (const int32_t token : prompt) {
    if (token >= 0 && token < spec.vocab_size) continue;
    fail_uncoded(ErrorKind::invalid_request, "The prompt has token {}, and the model has only {}.", token,
                 spec.vocab_size);
  }
  if (max_tokens > spec.request.seq_len - std::ssize(prompt) + 1) {
    fail_uncoded(ErrorKind::internal, "generate_tokens: {} tokens and {} more pass the plan's {}.", prompt.size(),
                 max_tokens, spec.request.seq_len);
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
