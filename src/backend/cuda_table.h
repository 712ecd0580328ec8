#pragma once

// The one table through which the program calls its CUDA module. Only plain data crosses it, and no exception, since
// the two may be built on different hosts.

#include <cstdint>
#include <type_traits>

#include "backend/backend.h"

extern "C" {

// Raise this with any change to this file, backend/ops.h, StepControl or backend/layout/cuda.h.
inline constexpr uint32_t kSpikefitCudaVersion = 3;

// The facts of a failure. The program makes the user's sentence from them.
struct SpikefitCudaError {
  enum class Cause : int32_t {
    internal,            // `text` is the whole sentence.
    unusable,            // `text` is the library's own account, here and for the next two.
    card_memory,         // A call other than the allocation found too little memory on the card.
    allocation,          // `wanted_mb` and `free_mb` are set.
    host_memory,         // The module could not allocate memory on the host.
    old_card,            // `text` is the card's compute capability.
    profile_unwritable,  // `text` is the path.
  };

  Cause cause;
  int32_t driver_version;  // As CUDA counts them: 12080 is 12.8. The driver's is 0 where none answers.
  int32_t module_version;
  int64_t wanted_mb;
  int64_t free_mb;
  char text[1024];
};

struct SpikefitCudaSegment {
  int64_t repeats;
  const spikefit::Instruction* instructions;
  int64_t count;
};

// Returns false to end the run.
using SpikefitCudaReady = bool (*)(void* user, float* data, int64_t count, void* stream);

// The calls are Backend's. One that takes an `error` returns false if it fails, and fills that in.
struct SpikefitCudaTable {
  uint32_t version;
  uint32_t instruction_bytes;
  bool (*open)(const spikefit::BackendSetup* setup, void** device, SpikefitCudaError* error);
  void (*close)(void* device);
  bool (*upload)(void* device, const spikefit::Region* region, const void* data, SpikefitCudaError* error);
  bool (*download)(void* device, const spikefit::Region* region, void* data, SpikefitCudaError* error);
  bool (*prepare)(void* device, const SpikefitCudaSegment* segments, int64_t count, int* program,
                  SpikefitCudaError* error);
  bool (*run)(void* device, int program, SpikefitCudaReady ready, void* user, SpikefitCudaError* error);
  bool (*lower_loss_scale)(void* device, int times);
  // By how much opening and preparing lowered the card's free memory. The context came before, and is not in it.
  int64_t (*taken_bytes)(void* device);
};

__attribute__((visibility("default"))) const SpikefitCudaTable* spikefit_cuda_table();
}

static_assert(std::is_trivially_copyable_v<spikefit::Instruction>);
