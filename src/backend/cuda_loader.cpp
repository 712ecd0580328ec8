#include <dlfcn.h>

#include <cstdlib>
#include <exception>

#include "backend/cuda_table.h"
#include "backend/cuda_usage.h"
#include "base/error.h"
#include "base/module.h"

namespace spikefit {
namespace {

// cuDriverGetVersion needs no cuInit, and so makes no context.
std::string driver_sentence() {
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) return "This host has no NVIDIA driver (libcuda.so.1).";
  const auto get_version = reinterpret_cast<int (*)(int*)>(::dlsym(driver, "cuDriverGetVersion"));
  int version = 0;
  if (get_version == nullptr || get_version(&version) != 0) return "The NVIDIA driver does not give its version.";
  return "The driver supports CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10) + ".";
}

const SpikefitCudaTable& load_table() {
  constexpr const char* kRemedy =
      "Build it with SPIKEFIT_CUDA=12 or SPIKEFIT_CUDA=13 set for scripts/run, scripts/package or pip install.";
  void* entry = nullptr;
  try {
    entry = module_symbol("cuda", "spikefit_cuda_table");
  } catch (const Error& error) {
    fail_uncoded(ErrorKind::cuda_unavailable, "{} {} The module needs a driver of CUDA 12.0 or later. {}", error.what(),
                 driver_sentence(), kRemedy);
  }
  const SpikefitCudaTable& table = *reinterpret_cast<decltype(&spikefit_cuda_table)>(entry)();
  if (table.version != kSpikefitCudaVersion || table.instruction_bytes != sizeof(Instruction)) {
    fail_uncoded(ErrorKind::cuda_unavailable, "The cuda module has interface {}.{}, and this program needs {}.{}. {}",
                 table.version, table.instruction_bytes, kSpikefitCudaVersion, sizeof(Instruction), kRemedy);
  }
  return table;
}

bool fp16_is_forced() {
  const char* value = std::getenv("SPIKEFIT_CUDA_FP16");
  return value != nullptr && std::string_view(value) == "1";
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const BackendSetup& setup) : table_(load_table()), arena_bytes_(setup.arena_bytes) {
    check(table_.open(&setup, fp16_is_forced(), &device_, &error_));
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

  double measured_mb() const override {
    // In a container NVML may list another process under this one's id.
    const int64_t listed = gpu_bytes_of_this_process();
    return static_cast<double>(listed >= arena_bytes_ ? listed : table_.taken_bytes(device_)) / (1 << 20);
  }

 private:
  // Carries a callback's exception round the module.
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
    if (!done) throw Error(static_cast<ErrorKind>(error_.kind), error_.message);
  }

  const SpikefitCudaTable& table_;
  int64_t arena_bytes_;
  void* device_ = nullptr;
  SpikefitCudaError error_{};
};

}  // namespace

std::unique_ptr<Backend> open_cuda_backend(const BackendSetup& setup) { return std::make_unique<CudaBackend>(setup); }

}  // namespace spikefit
