#pragma once

#include <cstddef>

// Limits that more than one layer applies.
namespace spikefit {

// The largest tokenizer.json, or configuration file beside one.
inline constexpr size_t kMaxTokenizerBytes = size_t{128} << 20;

}  // namespace spikefit
