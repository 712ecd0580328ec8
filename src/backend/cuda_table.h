#pragma once

// The one table through which the program calls its CUDA module. Only plain data crosses it, and no exception, since
// the two may be built on different hosts.

#include <cstdint>
#include <type_traits>

#include "backend/backend.h"

extern "C" {

// Raise this with any change to this file, backend/ops.h, StepControl or backend/layout/cuda.h.
inline constexpr uint32_t kSpikefitCudaVersion = 2;

struct SpikefitCudaError {
  int32_t kind;  // An ErrorKind.
  char message[1020];
};

struct SpikefitCudaSegment {
  int64_t repeats;
  const spikefit::Instruction* instructions;
  int64_t count;
};

// Returns false to end the run.
using SpikefitCudaReady = bool (*)(void* user, float* data, int64_t count, void* stream);

// The calls are Backend's. One that fails returns false, and fills `error`.
struct SpikefitCudaTable {
  uint32_t version;
  uint32_t instruction_bytes;
  bool (*open)(const spikefit::BackendSetup* setup, bool force_fp16, void** device, SpikefitCudaError* error);
  void (*close)(void* device);
  bool (*upload)(void* device, const spikefit::Region* region, const void* data, SpikefitCudaError* error);
  bool (*download)(void* device, const spikefit::Region* region, void* data, SpikefitCudaError* error);
  bool (*prepare)(void* device, const SpikefitCudaSegment* segments, int64_t count, int* program,
                  SpikefitCudaError* error);
  bool (*run)(void* device, int program, SpikefitCudaReady ready, void* user, SpikefitCudaError* error);
  // By how much opening and preparing lowered the card's free memory. The context came before, and is not in it.
  int64_t (*taken_bytes)(void* device);
};

__attribute__((visibility("default"))) const SpikefitCudaTable* spikefit_cuda_table();
}

static_assert(std::is_trivially_copyable_v<spikefit::Instruction>);
