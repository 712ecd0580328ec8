#pragma once

#include <map>

#include "backend/ops.h"
#include "plain_memory.h"

namespace spikefit {

// Every operation as the loops that its comment describes.
struct PlainBackend {
  void run(const Instruction& instruction, int64_t repeat);

  PlainMemory memory;
  bool rounds_runs = false;  // Its gradients' products of floats are rounded as backend/cpu/integer_products.h says.
  std::map<int64_t, std::vector<float>> packed;  // The matrix that each Pack was given, by where it put it.
};

}  // namespace spikefit
