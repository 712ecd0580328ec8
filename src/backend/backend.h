#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backend/ops.h"

namespace spikefit {

// Instructions that run in order, `repeats` times: a loop over slices is recorded once.
struct Segment {
  int64_t repeats = 1;
  std::vector<Instruction> instructions;
};

using Program = std::vector<Segment>;

// Takes device memory that is final once the work queued on `stream` is done. There is no stream on the CPU.
using ReadyCallback = std::function<void(float* data, int64_t count, void* stream)>;

// `height` runs of `width` bytes in the arena, `pitch` bytes apart. On the host they lie end to end.
struct Region {
  int64_t offset = 0;
  int64_t width = 0;
  int64_t height = 1;
  int64_t pitch = 0;
};

// A device, with the one allocation, which starts as zeros. Calls take effect in their order.
class Backend {
 public:
  virtual ~Backend() = default;

  // `data` may be reused as soon as this returns.
  virtual void upload(const Region& region, const void* data) = 0;
  virtual void download(const Region& region, void* data) = 0;
  // Readies a program, checks that its products fit the workspace, and returns its number for run().
  virtual int prepare(Program program) = 0;
  // It may return before the work is done.
  virtual void run(int program, const ReadyCallback& ready = {}) = 0;
  // A device that stores gradients in fp16 multiplies them by a loss scale, and they may then overflow. The runs that
  // follow this call have that scale lowered this many times. It returns false where the device cannot do that.
  virtual bool lower_loss_scale(int /*times*/) { return false; }
  virtual double measured_mb() const = 0;
};

struct BackendSetup {
  int64_t arena_bytes = 0;
  Tensor workspace;  // Layout::workspace_bytes().
  Precision precision = Precision::mixed;
  int threads = 1;
  int gpu_ordinal = 0;  // For cudaSetDevice().
};

// These fail as `out_of_memory`, and the second also as `cuda_unavailable`.
std::unique_ptr<Backend> open_cpu_backend(const BackendSetup& setup);
std::unique_ptr<Backend> open_cuda_backend(const BackendSetup& setup);

}  // namespace spikefit
