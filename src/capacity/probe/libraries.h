#pragma once

#include <dlfcn.h>

#include "capacity/probe/messages.h"

namespace spikefit::probe {

// Null where the library lacks it.
template <typename Function>
Function* symbol(void* library, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(library, name));
}

// The driver's devices, after CUDA_VISIBLE_DEVICES. This creates no context.
Inventory list_cuda_devices();

// Starts NVML, and lists its cards.
Inventory open_nvml();
// `cards` is what open_nvml() gave.
Reading read_card(const Question& question, const Inventory& cards);

}  // namespace spikefit::probe
