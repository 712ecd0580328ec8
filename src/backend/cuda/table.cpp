#include <stdexcept>

#include "backend/cuda/device.h"
#include "backend/cuda_table.h"

namespace spikefit::cuda {
namespace {

bool guarded(SpikefitCudaError* error, const auto& work) {
  try {
    work();
    return true;
  } catch (const Failure& thrown) {
    *error = thrown.facts;
  } catch (const std::bad_alloc&) {
    *error = Failure(Cause::host_memory, "").facts;
  } catch (const std::exception& thrown) {
    *error = Failure(Cause::internal, thrown.what()).facts;
  }
  return false;
}

Card& card(void* device) { return *static_cast<Card*>(device); }

bool open(const BackendSetup* setup, void** device, SpikefitCudaError* error) {
  return guarded(error, [&] { *device = new Card(*setup); });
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
    if (!ready(user, data, count, stream)) throw std::runtime_error("The gradient's reader ended the run.");
  };
  return guarded(error, [&] { card(device).run(program, ready != nullptr ? ReadyCallback(relay) : ReadyCallback()); });
}

bool lower_loss_scale(void* device, int times) { return card(device).lower_loss_scale(times); }

int64_t taken_bytes(void* device) { return card(device).taken_bytes(); }

constexpr SpikefitCudaTable kTable = {
    kSpikefitCudaVersion, sizeof(Instruction), open, close, upload, download, prepare, run,
    lower_loss_scale,     taken_bytes};

}  // namespace
}  // namespace spikefit::cuda

const SpikefitCudaTable* spikefit_cuda_table() { return &spikefit::cuda::kTable; }
