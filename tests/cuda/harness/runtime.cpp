#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "stand_in.h"
#include "threads.h"
#include "traffic.h"

using Work = std::vector<std::function<void()>>;

struct CUstream_st {
  Work queued;
  std::optional<Work> capture;
};
struct CUevent_st {
  std::optional<double> seconds;
};
struct CUgraph_st {
  Work nodes;
};
struct CUgraphExec_st {
  Work nodes;
};

namespace spikefit::harness {
namespace {

constexpr int64_t kPage = 4096;
std::map<std::byte*, int64_t, std::greater<>> allocated;

cudaError_t enter() {
  if (call_fails()) return cudaErrorUnknown;
  if (stand_in().driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  return stand_in().cards > 0 ? cudaSuccess : cudaErrorNoDevice;
}

// Runs `body` unless the call fails at once.
cudaError_t call(const auto& body) {
  const cudaError_t status = enter();
  return status != cudaSuccess ? status : body();
}

template <typename Handle>
cudaError_t give(Handle** to, Handle* made) {
  *to = made;
  ++stand_in().handles;
  return cudaSuccess;
}

cudaError_t take_back(const auto* handle) {
  delete handle;
  --stand_in().handles;
  return cudaSuccess;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work, Effort needs = Effort::all) {
  if (stream == nullptr) return refuse(cudaErrorInvalidResourceHandle, "the legacy stream is not ordered with others");
  if (stand_in().effort <= needs) (stream->capture ? *stream->capture : stream->queued).push_back(std::move(work));
  return cudaSuccess;
}

void set_fences([[maybe_unused]] bool up) {
#ifdef __SANITIZE_ADDRESS__
  for (const Region& fence : stand_in().fences) {
    const std::byte* start = allocated.begin()->first + fence.offset;
    up ? __asan_poison_memory_region(start, fence.width) : __asan_unpoison_memory_region(start, fence.width);
  }
#endif
}

void run_timed(const std::function<void()>& work) {
  if (stand_in().measures_traffic) {
    const auto& [start, bytes] = *allocated.begin();
    stand_in().clock +=
        static_cast<double>(measure_traffic({start, static_cast<size_t>(bytes)}, work)) / kBytesPerSecond;
  } else {
    work();
    stand_in().clock += 1e-6;
  }
}

cudaError_t copy(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                 cudaMemcpyKind kind, cudaStream_t stream) {
  const auto reaches = [&](const void* start, size_t pitch) {
    return on_card(start, static_cast<int64_t>((height - 1) * pitch + width));
  };
  if (reaches(to, to_pitch) != (kind == cudaMemcpyHostToDevice) ||
      reaches(from, from_pitch) != (kind == cudaMemcpyDeviceToHost)) {
    return refuse(cudaErrorInvalidValue, "a copy's pointers do not match its direction, or pass the allocation's end");
  }
  return enqueue(stream, [=] {
    for (size_t row = 0; row < height; ++row) {
      std::memcpy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width);
    }
  });
}

}  // namespace

bool on_card(const void* address, int64_t bytes) {
  const auto* start = static_cast<const std::byte*>(address);
  const auto found = allocated.lower_bound(start);
  return found != allocated.end() && start - found->first + bytes <= found->second;
}

cudaError_t queue_work(cudaStream_t stream, std::function<void()> work, Effort needs) {
  if (stream != nullptr && !stream->capture) ++stand_in().loose_launches;
  const auto fenced = [work = std::move(work)] {
    set_fences(true);
    run_timed(work);
    set_fences(false);
  };
  return enqueue(stream, fenced, needs);
}

cudaError_t launch_kernel(const cudaLaunchConfig_t& config, std::function<void()> body) {
  return call([&] {
    const dim3 grid = config.gridDim;
    const dim3 block = config.blockDim;
    if (grid.x == 0 || grid.x > static_cast<unsigned>(stand_in().max_blocks) || block.x == 0 || block.x > 1024) {
      return refuse(cudaErrorInvalidConfiguration, "the grid or the block is empty or too large");
    }
    if (config.dynamicSmemBytes > 48 << 10) return refuse(cudaErrorInvalidValue, "over 48 KiB of shared memory");
    if (grid.y * grid.z * block.y * block.z != 1 || block.x % 32 != 0 || config.numAttrs != 0) {
      return refuse(cudaErrorNotSupported, "the harness runs one dimension of whole warps");
    }
    const auto run = [=, shared = config.dynamicSmemBytes] {
      run_grid(stand_in().effort == Effort::all ? 0 : grid.x - 1, grid.x, block.x, shared, stand_in().backwards, body);
    };
    return queue_work(config.stream, run, Effort::last_block_of_each_kernel);
  });
}

}  // namespace spikefit::harness

using namespace spikefit::harness;

const char* cudaGetErrorName(cudaError_t /*status*/) { return "cudaErrorOfTheStandIn"; }

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorMemoryAllocation     ? "out of memory"
         : status == cudaErrorInsufficientDriver ? "CUDA driver version is insufficient for CUDA runtime version"
         : status == cudaErrorNoDevice           ? "no CUDA-capable device is detected"
                                                 : "unknown error";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = stand_in().driver_version;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return call([&] { return device < stand_in().cards ? cudaSuccess : cudaErrorInvalidDevice; });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int /*device*/) {
  return call([&] {
    *value = name == cudaDevAttrComputeCapabilityMajor   ? stand_in().capability / 10
             : name == cudaDevAttrComputeCapabilityMinor ? stand_in().capability % 10
             : name == cudaDevAttrMaxGridDimX            ? stand_in().max_blocks
                                                         : -1;
    return *value >= 0 ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    *free = *total = stand_in().free_bytes;
    for (const auto& [start, bytes] : allocated) *free -= bytes;
    return cudaSuccess;
  });
}

// New memory is as unhelpful as the manual allows: it is not zeros, and is aligned to only 256 bytes. A page that
// faults follows it.
cudaError_t cudaMalloc(void** address, size_t size) {
  return call([&] {
    const auto bytes = static_cast<int64_t>(size);
    if (bytes > stand_in().free_bytes) return cudaErrorMemoryAllocation;
    const int64_t usable = spikefit::round_up(bytes, kPage);
    void* pages = ::mmap(nullptr, usable + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return cudaErrorMemoryAllocation;
    if (stand_in().effort != Effort::none) ::mprotect(pages, usable, PROT_READ | PROT_WRITE);
    if (stand_in().effort == Effort::all) {
      std::memset(pages, 0xff, usable);
    } else {
      ::madvise(pages, usable, MADV_NOHUGEPAGE);
    }
    auto* start = static_cast<std::byte*>(pages) + usable - spikefit::round_up(bytes, 256);
    allocated[start] = bytes;
    stand_in().allocations.push_back(bytes);
    return give<void>(address, start);
  });
}

cudaError_t cudaFree(void* address) {
  auto* start = static_cast<std::byte*>(address);
  ::munmap(start - reinterpret_cast<uintptr_t>(start) % kPage, spikefit::round_up(allocated.at(start), kPage) + kPage);
  allocated.erase(start);
  --stand_in().handles;
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** address, size_t size) {
  return call([&] { return give(address, ::operator new(size)); });
}

cudaError_t cudaFreeHost(void* address) {
  ::operator delete(address);
  --stand_in().handles;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return call([&] { return give(stream, new CUstream_st); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return take_back(stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (stream->capture) return refuse(cudaErrorStreamCaptureUnsupported, "a wait for a stream that is being captured");
  ++stand_in().waits;
  const Work queued = std::exchange(stream->queued, {});
  return call([&] {
    for (const auto& work : queued) work();
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* address, int value, size_t bytes, cudaStream_t stream) {
  return call([&] {
    if (!on_card(address, static_cast<int64_t>(bytes)))
      return refuse(cudaErrorInvalidValue, "a memset is off the card");
    return enqueue(stream, [=] { run_timed([&] { std::memset(address, value, bytes); }); });
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&] { return copy(to, bytes, from, bytes, bytes, 1, kind, stream); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&] {
    if (width > std::min(to_pitch, from_pitch) || std::max(to_pitch, from_pitch) > INT32_MAX) {
      return refuse(cudaErrorInvalidPitchValue, "a pitch is below the width, or above the limit");
    }
    return copy(to, to_pitch, from, from_pitch, width, height, kind, stream);
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return call([&] {
    if (stream == nullptr || stream->capture) return refuse(cudaErrorIllegalState, "this stream cannot be captured");
    stream->capture.emplace();
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!stream->capture) return refuse(cudaErrorIllegalState, "the stream is not being captured");
  const Work nodes = *std::exchange(stream->capture, std::nullopt);
  *graph = nullptr;
  return call([&] { return give(graph, new CUgraph_st{nodes}); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long /*flags*/) {
  return call([&] { return give(made, new CUgraphExec_st{graph->nodes}); });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t /*graph*/, cudaStream_t stream) {
  return call([&] { return stream->capture ? cudaErrorStreamCaptureUnsupported : cudaSuccess; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return call([&] {
    ++stand_in().graph_launches;
    const auto replay = [nodes = graph->nodes] {
      for (const auto& node : nodes) node();
    };
    return enqueue(stream, replay, Effort::none);
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&] { return flags == cudaEventDefault ? give(event, new CUevent_st) : cudaErrorNotSupported; });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return call([&] {
    if (stream->capture.has_value() != (flags == cudaEventRecordExternal)) {
      return refuse(cudaErrorIllegalState, "an event is external where it is captured, and only there");
    }
    return enqueue(stream, [=] { event->seconds = stand_in().clock; }, Effort::none);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call([&] {
    if (!start->seconds || !end->seconds) return refuse(cudaErrorNotReady, "an event has not happened yet");
    *milliseconds = static_cast<float>(1000 * (*end->seconds - *start->seconds));
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return take_back(event); }
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return take_back(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return take_back(graph); }
