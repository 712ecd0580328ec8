#include "backend/cuda/device.h"

#include <cmath>
#include <cstring>

#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

constexpr int64_t kOutboxBytes = kMiB;
// The end of the workspace, which cuBLASLt is not given, holds the repeat counter.
constexpr int64_t kCounterBytes = 256;

int attribute(cudaDeviceAttr name, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, ordinal), "read the GPU's properties");
  return value;
}

int64_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "read the GPU's free memory");
  return static_cast<int64_t>(free);
}

// Makes the context, and returns the compute capability as 75 or the like.
int start_cuda(int ordinal) {
  try {
    check(cudaSetDevice(ordinal), "use the GPU");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::internal) throw;
    fail_unavailable(error.what());
  }
  const int major = attribute(cudaDevAttrComputeCapabilityMajor, ordinal);
  const int minor = attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
  if (10 * major + minor < 75) {
    fail_unavailable("The GPU has compute capability " + std::to_string(major) + "." + std::to_string(minor) +
                     ", and 7.5 or later is needed.");
  }
  return 10 * major + minor;
}

// Each token's loss then counts 16 to 32 times. Its gradients are normal fp16 numbers from about 4e-6 to 2,000, at any
// batch size. The scale is fixed, so a checkpoint has no state of it.
float loss_scale_of(const Program& program) {
  for (const Segment& segment : program) {
    for (const Instruction& instruction : segment.instructions) {
      const auto* loss = std::get_if<op::Loss>(&instruction.op);
      if (loss != nullptr && loss->hidden_gradient) return std::ldexp(16.0F, -std::ilogb(loss->scale));
    }
  }
  return 1;
}

void queue_segment(const Context& context, const Segment& segment, const ReadyCallback& ready) {
  for (const Instruction& instruction : segment.instructions) {
    const auto queue_one = [&]<typename Operation>(const Operation& op) {
      if constexpr (!std::is_same_v<Operation, op::Ready>) {
        queue(context, op, instruction.scratch);
      } else if (ready) {
        ready(context.at<float>(op.gradient), op.gradient.size(), context.stream);
      }
    };
    std::visit(queue_one, instruction.op);
  }
  if (context.repeat != nullptr) queue_next_repeat(context);
}

void queue_copy(void* to, int64_t to_pitch, const void* from, int64_t from_pitch, const Region& region,
                cudaMemcpyKind kind, cudaStream_t stream) {
  const char* action = kind == cudaMemcpyHostToDevice ? "copy to the GPU" : "copy from the GPU";
  if (region.height == 1) return check(cudaMemcpyAsync(to, from, region.width, kind, stream), action);
  check(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, region.width, region.height, kind, stream), action);
}

}  // namespace

Card::Card(const BackendSetup& setup, bool force_fp16) {
  const int capability = start_cuda(setup.gpu_ordinal);
  const int64_t before = free_bytes();
  stream_ = create<decltype(stream_)>("make a stream", cudaStreamCreateWithFlags, unsigned{cudaStreamNonBlocking});
  outbox_ = create<decltype(outbox_)>("pin host memory", cudaMallocHost, size_t{kOutboxBytes});
  products_.emplace();
  const std::string allocate = "allocate " + std::to_string(divide_up(setup.arena_bytes, kMiB)) +
                               " MiB on the GPU, where " + std::to_string(before / kMiB) + " MiB are free";
  arena_ = create<decltype(arena_)>(allocate, cudaMalloc, static_cast<size_t>(setup.arena_bytes));
  check(cudaMemsetAsync(arena_.get(), 0, setup.arena_bytes, stream_.get()), "clear the GPU's memory");
  wait();
  taken_bytes_ = before - free_bytes();

  auto* arena = static_cast<std::byte*>(arena_.get());
  std::byte* workspace = arena + setup.workspace.offset;
  const int64_t workspace_bytes = setup.workspace.bytes() - kCounterBytes;
  products_->use_workspace(workspace, workspace_bytes);
  context_ = {.arena = arena,
              .stream = stream_.get(),
              .products = &*products_,
              .max_blocks = attribute(cudaDevAttrMaxGridDimX, setup.gpu_ordinal),
              .half = capability < 80 || force_fp16 ? Format::fp16 : Format::bf16,
              .mixed = setup.precision == Precision::mixed,
              .repeat = reinterpret_cast<int32_t*>(workspace + workspace_bytes)};
}

// Queued work still uses what the members release.
Card::~Card() { static_cast<void>(cudaStreamSynchronize(stream_.get())); }

void Card::wait() {
  check(cudaStreamSynchronize(stream_.get()), "finish the GPU's work");
  outbox_used_ = 0;
}

void Card::upload(const Region& region, const void* data) {
  const int64_t bytes = region.width * region.height;
  if (bytes == 0) return;
  const bool small = bytes <= kOutboxBytes - outbox_used_;
  if (small) {
    data = std::memcpy(static_cast<std::byte*>(outbox_.get()) + outbox_used_, data, bytes);
    outbox_used_ += round_up(bytes, 16);
  }
  queue_copy(context_.arena + region.offset, region.pitch, data, region.width, region, cudaMemcpyHostToDevice,
             stream_.get());
  if (!small) wait();
}

void Card::download(const Region& region, void* data) {
  if (region.width * region.height == 0) return;
  queue_copy(data, region.width, context_.arena + region.offset, region.pitch, region, cudaMemcpyDeviceToHost,
             stream_.get());
  wait();
}

void Card::capture(Replay& replay) const {
  using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
  cudaStream_t stream = stream_.get();
  // Relaxed, since cuBLASLt loads each kernel when it is first used.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "record a graph");
  std::exception_ptr thrown;
  try {
    queue_segment(replay.context, replay.segment, {});
  } catch (...) {
    thrown = std::current_exception();
  }
  cudaGraph_t recorded = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(stream, &recorded);
  const Graph graph(recorded);
  if (thrown) std::rethrow_exception(thrown);
  check(ended, "record a graph");
  replay.graph = create<decltype(replay.graph)>("build a graph", cudaGraphInstantiate, graph.get(), 0ULL);
  check(cudaGraphUpload(replay.graph.get(), stream), "load a graph");
}

int Card::prepare(Program program) {
  const int64_t before = free_bytes();
  Context context = context_;
  if (context.mixed && context.half == Format::fp16) context.loss_scale = loss_scale_of(program);
  std::vector<Replay> replays;
  for (Segment& segment : program) {
    if (segment.repeats == 0 || segment.instructions.empty()) continue;
    Replay& replay = replays.emplace_back(Replay{std::move(segment), context});
    if (replay.segment.repeats == 1) replay.context.repeat = nullptr;
    replay.hands_over = std::ranges::any_of(replay.segment.instructions, [](const Instruction& each) {
      return std::holds_alternative<op::Ready>(each.op);
    });
    capture(replay);
  }
  wait();
  taken_bytes_ += std::max<int64_t>(0, before - free_bytes());
  programs_.push_back(std::move(replays));
  return static_cast<int>(programs_.size() - 1);
}

void Card::run(int program, const ReadyCallback& ready) {
  for (const Replay& replay : programs_.at(program)) {
    if (replay.context.repeat != nullptr) {
      check(cudaMemsetAsync(replay.context.repeat, 0, sizeof(int32_t), stream_.get()), "start a loop");
    }
    // A graph cannot call back midway, so that repeat's kernels are queued one by one.
    const bool by_hand = ready && replay.hands_over;
    for (int64_t repeat = by_hand ? 1 : 0; repeat < replay.segment.repeats; ++repeat) {
      check(cudaGraphLaunch(replay.graph.get(), stream_.get()), "run a graph");
    }
    if (by_hand) queue_segment(replay.context, replay.segment, ready);
  }
}

}  // namespace spikefit::cuda
