#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <exception>
#include <string>
#include <vector>

#include "backend/cuda_table.h"
#include "backend/cuda_usage.h"
#include "base/error.h"
#include "base/module.h"

namespace spikefit {
namespace {

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

Message about_driver(int version) {
  if (version == 0) return message("cuda_no_driver", "No NVIDIA driver answers.");
  return message("cuda_driver_version", "The driver supports CUDA {version}.", version_text(version));
}

// Zero where there is no driver. cuDriverGetVersion needs no cuInit, and so makes no context.
int driver_version() {
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) return 0;
  const auto get_version = reinterpret_cast<int (*)(int*)>(::dlsym(driver, "cuDriverGetVersion"));
  int version = 0;
  return get_version != nullptr && get_version(&version) == 0 ? version : 0;
}

const SpikefitCudaTable& load_table() {
  // Drivers before CUDA 12.2 otherwise load all of cuBLASLt's kernels at once, which can pass the policy's reserve.
  ::setenv("CUDA_MODULE_LOADING", "LAZY", 0);
  const Message remedy = message(
      "cuda_build_module",
      "Build it with SPIKEFIT_CUDA=12 or SPIKEFIT_CUDA=13 set for scripts/run, scripts/package or pip install.");
  void* entry = nullptr;
  try {
    entry = module_symbol("cuda", "spikefit_cuda_table");
  } catch (const Error& error) {
    fail(ErrorKind::cuda_unavailable, "cuda_module_missing",
         "{cause} {driver} The module needs a driver of CUDA 12.0 or later. {remedy}", error.message(),
         about_driver(driver_version()), remedy);
  }
  const SpikefitCudaTable& table = *reinterpret_cast<decltype(&spikefit_cuda_table)>(entry)();
  if (table.version != kSpikefitCudaVersion || table.instruction_bytes != sizeof(Instruction)) {
    fail(ErrorKind::cuda_unavailable, "cuda_module_stale",
         "The cuda module has interface {found}, and this program needs {needed}. {remedy}",
         fmt::format("{}.{}", table.version, table.instruction_bytes),
         fmt::format("{}.{}", kSpikefitCudaVersion, sizeof(Instruction)), remedy);
  }
  return table;
}

[[noreturn]] void fail_in_module(const SpikefitCudaError& error) {
  using enum SpikefitCudaError::Cause;
  const std::string text = error.text;
  switch (error.cause) {
    case unusable:
      fail(ErrorKind::cuda_unavailable, "cuda_unusable",
           "Cannot use the GPU: {cause}. {driver} The module was built with CUDA {version}.", text,
           about_driver(error.driver_version), version_text(error.module_version));
    case old_card:
      fail(ErrorKind::cuda_unavailable, "cuda_card_too_old",
           "The GPU has compute capability {capability}, and 7.5 or later is needed.", text);
    case allocation:
      fail(ErrorKind::out_of_memory, "cuda_allocation_failed",
           "Cannot allocate {wanted_mb} MiB on the GPU, where {free_mb} MiB are free: {cause}.", error.wanted_mb,
           error.free_mb, text);
    case card_memory:
      fail(ErrorKind::out_of_memory, "cuda_out_of_memory", "The GPU has too little free memory: {cause}.", text);
    case host_memory:
      fail(ErrorKind::out_of_memory, "cuda_out_of_host_memory", "The CUDA module has run out of host memory.");
    case profile_unwritable:
      fail(ErrorKind::io, "cuda_profile_unwritable", "Cannot write {path}, which SPIKEFIT_CUDA_PROFILE names.", text);
    case internal:
      break;
  }
  throw Error(ErrorKind::internal, text);
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const BackendSetup& setup) : table_(load_table()), arena_bytes_(setup.arena_bytes) {
    check(table_.open(&setup, &device_, &error_));
  }
  CudaBackend(const CudaBackend&) = delete;
  ~CudaBackend() override { table_.close(device_); }

  void upload(const Region& region, const void* data) override {
    check(table_.upload(device_, &region, data, &error_));
  }

  void download(const Region& region, void* data) override { check(table_.download(device_, &region, data, &error_)); }

  int prepare(Program program) override {
    std::vector<SpikefitCudaSegment> segments;
    for (const Segment& segment : program) {
      segments.push_back({segment.repeats, segment.instructions.data(), std::ssize(segment.instructions)});
    }
    int number = 0;
    check(table_.prepare(device_, segments.data(), std::ssize(segments), &number, &error_));
    return number;
  }

  void run(int program, const ReadyCallback& ready) override {
    Relay relay{ready};
    const bool done = table_.run(device_, program, ready ? &Relay::call : nullptr, &relay, &error_);
    if (relay.thrown) std::rethrow_exception(relay.thrown);
    check(done);
  }

  bool lower_loss_scale(int times) override { return table_.lower_loss_scale(device_, times); }

  double measured_mb() const override {
    // In a container NVML may list another process under this one's id.
    const int64_t listed = gpu_bytes_of_this_process();
    return static_cast<double>(listed >= arena_bytes_ ? listed : table_.taken_bytes(device_)) / (1 << 20);
  }

 private:
  // No exception may pass through the module, so this keeps one that the callback throws until the module returns.
  struct Relay {
    const ReadyCallback& ready;
    std::exception_ptr thrown;

    static bool call(void* user, float* data, int64_t count, void* stream) {
      auto& relay = *static_cast<Relay*>(user);
      try {
        relay.ready(data, count, stream);
      } catch (...) {
        relay.thrown = std::current_exception();
      }
      return !relay.thrown;
    }
  };

  void check(bool done) const {
    if (!done) fail_in_module(error_);
  }

  const SpikefitCudaTable& table_;
  int64_t arena_bytes_;
  void* device_ = nullptr;
  SpikefitCudaError error_{};
};

}  // namespace

std::unique_ptr<Backend> open_cuda_backend(const BackendSetup& setup) { return std::make_unique<CudaBackend>(setup); }

}  // namespace spikefit
