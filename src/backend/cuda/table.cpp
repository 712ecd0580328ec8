#include <cstdio>

#include "backend/cuda/device.h"
#include "backend/cuda_table.h"

namespace spikefit::cuda {
namespace {

bool guarded(SpikefitCudaError* error, const auto& work) {
  const auto report = [&](ErrorKind kind, const char* message) {
    error->kind = static_cast<int32_t>(kind);
    std::snprintf(error->message, sizeof error->message, "%s", message);
    return false;
  };
  try {
    work();
    return true;
  } catch (const Error& thrown) {
    return report(thrown.kind(), thrown.what());
  } catch (const std::bad_alloc&) {
    return report(ErrorKind::out_of_memory, "The CUDA module has run out of host memory.");
  } catch (const std::exception& thrown) {
    return report(ErrorKind::internal, thrown.what());
  }
}

Card& card(void* device) { return *static_cast<Card*>(device); }

bool open(const BackendSetup* setup, bool force_fp16, void** device, SpikefitCudaError* error) {
  return guarded(error, [&] { *device = new Card(*setup, force_fp16); });
}

void close(void* device) { delete &card(device); }

bool upload(void* device, const Region* region, const void* data, SpikefitCudaError* error) {
  return guarded(error, [&] { card(device).upload(*region, data); });
}

bool download(void* device, const Region* region, void* data, SpikefitCudaError* error) {
  return guarded(error, [&] { card(device).download(*region, data); });
}

bool prepare(void* device, const SpikefitCudaSegment* segments, int64_t count, int* number, SpikefitCudaError* error) {
  return guarded(error, [&] {
    Program program;
    for (const SpikefitCudaSegment* each = segments; each != segments + count; ++each) {
      program.push_back({each->repeats, {each->instructions, each->instructions + each->count}});
    }
    *number = card(device).prepare(std::move(program));
  });
}

bool run(void* device, int program, SpikefitCudaReady ready, void* user, SpikefitCudaError* error) {
  const auto relay = [&](float* data, int64_t count, void* stream) {
    if (!ready(user, data, count, stream)) throw Error(ErrorKind::internal, "The gradient's reader ended the run.");
  };
  return guarded(error, [&] { card(device).run(program, ready != nullptr ? ReadyCallback(relay) : ReadyCallback()); });
}

int64_t taken_bytes(void* device) { return card(device).taken_bytes(); }

constexpr SpikefitCudaTable kTable = {
    kSpikefitCudaVersion, sizeof(Instruction), open, close, upload, download, prepare, run, taken_bytes};

}  // namespace
}  // namespace spikefit::cuda

const SpikefitCudaTable* spikefit_cuda_table() { return &spikefit::cuda::kTable; }
