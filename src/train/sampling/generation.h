#pragma once

#include "model/engine.h"
#include "train/sampling/sampler.h"

namespace spikefit {

// Takes each new token, and returns whether to go on. Here the engine's raster() has the spikes that chose it.
using TokenSink = std::function<bool(int32_t token)>;

// Continues `prompt`, which needs at least one token, by up to `max_tokens`, and returns how many it made. The engine
// is for generation, with a `seq_len` of at least the two together; it forgets what it was fed before.
int64_t generate_tokens(Engine& engine, std::span<const int32_t> prompt, int64_t max_tokens, const Sampling& sampling,
                        const TokenSink& on_token);

}  // namespace spikefit
