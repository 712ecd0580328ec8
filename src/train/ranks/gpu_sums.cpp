#include "train/ranks/gpu_sums.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"

namespace spikefit {
namespace {

// The few parts of cuda.h and nccl.h that are used here. Both keep their ABI, so building needs neither.
using Handle = void*;  // A stream, an event or a communicator.
struct NcclId {
  std::array<char, 128> bytes;
};
constexpr int kCudaOutOfMemory = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;
constexpr int kNcclFloat32 = 7;
constexpr int kNcclSum = 0;

// The library stays loaded until the process ends.
Handle open_library(const char* name) { return ::dlopen(name, RTLD_NOW | RTLD_LOCAL); }

template <typename Function>
Function* find(Handle library, const char* name) {
  void* address = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (address == nullptr)
    fail(ErrorKind::cuda_unavailable, "gpu_function_missing", "{function} cannot be loaded.", name);
  return reinterpret_cast<Function*>(address);
}

// A function of the driver or of NCCL, which throws where it would return a status other than 0.
template <typename... Args>
class Call {
 public:
  Call(Handle library, const char* name) : name_(name), function_(find<int(Args...)>(library, name)) {}

  void operator()(Args... args) const {
    const int status = function_(args...);
    if (status == 0) return;
    if (std::string_view(name_).starts_with("nccl")) {
      fail(ErrorKind::cuda_unavailable, "nccl_call_failed",
           "{function} failed with status {status}. NCCL_DEBUG=WARN shows why.", name_, status);
    }
    const ErrorKind kind = status == kCudaOutOfMemory ? ErrorKind::out_of_memory : ErrorKind::cuda_unavailable;
    fail(kind, "gradient_sum_failed", "{function} failed with CUDA error {status}.", name_, status);
  }

 private:
  const char* name_;
  int (*function_)(Args...);
};

// The stream, the event and the communicator last until the process ends. Destroying a communicator waits for the
// other ranks, which may be gone.
class NcclSums final : public GpuSums {
 public:
  NcclSums(Handle nccl, GradientReducer& ranks) : all_reduce_(nccl, "ncclAllReduce") {
    Call<Handle*, unsigned>(driver_, "cuStreamCreate")(&own_stream_, kStreamNonBlocking);
    Call<Handle*, unsigned>(driver_, "cuEventCreate")(&event_, kEventDisableTiming);
    NcclId id{};
    if (ranks.rank() == 0) Call<NcclId*>(nccl, "ncclGetUniqueId")(&id);
    ranks.broadcast(std::as_writable_bytes(std::span(id.bytes)));
    Call<Handle*, int, NcclId, int>(nccl, "ncclCommInitRank")(&communicator_, ranks.ranks(), id, ranks.rank());
  }

  void start(float* data, int64_t count, void* stream) override {
    engine_stream_ = stream;
    follow(own_stream_, engine_stream_);
    all_reduce_(data, data, count, kNcclFloat32, kNcclSum, communicator_, own_stream_);
  }

  void finish() override { follow(engine_stream_, own_stream_); }

 private:
  // A wait takes the event as it is at that moment, so one event serves every time.
  void follow(Handle waiting, Handle working) const {
    record_(event_, working);
    wait_(waiting, event_, 0);
  }

  Handle driver_ = open_library("libcuda.so.1");
  Call<Handle, Handle> record_{driver_, "cuEventRecord"};
  Call<Handle, Handle, unsigned> wait_{driver_, "cuStreamWaitEvent"};
  Call<const void*, void*, size_t, int, int, Handle, Handle> all_reduce_;
  Handle own_stream_ = nullptr;
  Handle engine_stream_ = nullptr;
  Handle event_ = nullptr;
  Handle communicator_ = nullptr;
};

class HostSums final : public GpuSums {
 public:
  explicit HostSums(const SpikefitMpiTable& mpi) : mpi_(mpi) {}

  void start(float* data, int64_t count, void* stream) override {
    for (int64_t first = 0; first < count; first += std::ssize(piece_)) {
      const int64_t floats = std::min(std::ssize(piece_), count - first);
      to_host_(piece_.data(), data + first, floats * sizeof(float), stream);
      synchronize_(stream);
      mpi_.start_sum(piece_.data(), floats);
      mpi_.finish_sums();
      to_device_(data + first, piece_.data(), floats * sizeof(float), stream);
    }
    synchronize_(stream);
  }

  void finish() override {}

 private:
  const SpikefitMpiTable& mpi_;
  std::vector<float> piece_ = std::vector<float>(size_t{1} << 20);
  Handle driver_ = open_library("libcuda.so.1");
  Call<void*, const void*, size_t, Handle> to_host_{driver_, "cuMemcpyDtoHAsync_v2"};
  Call<void*, const void*, size_t, Handle> to_device_{driver_, "cuMemcpyHtoDAsync_v2"};
  Call<Handle> synchronize_{driver_, "cuStreamSynchronize"};
};

}  // namespace

std::unique_ptr<GpuSums> sums_by_nccl(GradientReducer& ranks) {
  Handle nccl = open_library("libnccl.so.2");
  std::vector<double> missing(ranks.ranks());
  missing[ranks.rank()] = nccl == nullptr ? 1 : 0;
  ranks.sum(missing);
  if (const auto first = std::ranges::find(missing, 1); first != missing.end()) {
    throw JointFailure(
        ErrorKind::unavailable,
        message("nccl_missing", "Rank {rank} cannot load libnccl.so.2. Install NCCL, and put it on LD_LIBRARY_PATH.",
                first - missing.begin()));
  }
  return std::make_unique<NcclSums>(nccl, ranks);
}

std::unique_ptr<GpuSums> sums_through_host(const SpikefitMpiTable& mpi) { return std::make_unique<HostSums>(mpi); }

}  // namespace spikefit
