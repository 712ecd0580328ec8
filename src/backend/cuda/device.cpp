#include "backend/cuda/device.h"

#include <cmath>
#include <cstdlib>
#include <cstring>

#include "backend/cuda/operations.h"

namespace spikefit::cuda {
namespace {

constexpr int64_t kPinnedBytes = kMiB;
// cuBLASLt is not given the end of the workspace. That holds the repeat counter, and then a row as long as the widest
// model's, for the stream's pending bias.
constexpr int64_t kCounterBytes = 256;
constexpr Tensor kSpareRow{0, 1, 16384};
// After an overflow in fp16, a step is taken again with its loss scale cut to a sixteenth, up to four times.
constexpr int kBitsPerScaleCut = 4;
constexpr int kMostScaleCuts = 4;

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
  if (const cudaError_t status = cudaSetDevice(ordinal); status != cudaSuccess) {
    throw Failure(status == cudaErrorMemoryAllocation ? Cause::card_memory : Cause::unusable, describe(status));
  }
  const int major = attribute(cudaDevAttrComputeCapabilityMajor, ordinal);
  const int minor = attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
  if (10 * major + minor < 75) throw Failure(Cause::old_card, std::to_string(major) + "." + std::to_string(minor));
  return 10 * major + minor;
}

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void* allocate(int64_t bytes, int64_t free) {
  void* arena = nullptr;
  const cudaError_t status = cudaMalloc(&arena, static_cast<size_t>(bytes));
  if (status == cudaErrorMemoryAllocation) {
    Failure failure(Cause::allocation, describe(status));
    failure.facts.wanted_mb = divide_up(bytes, kMiB);
    failure.facts.free_mb = free / kMiB;
    throw std::move(failure);
  }
  check(status, "allocate memory on the GPU");
  return arena;
}

// The scale that makes each token's loss count 16 to 32 times. Its gradients are then normal fp16 numbers from about
// 4e-6 to 2,000, at any batch size. Every step starts at this scale, so a checkpoint need not hold it.
std::optional<float> loss_scale_of(const Program& program) {
  for (const Segment& segment : program) {
    for (const Instruction& instruction : segment.instructions) {
      const auto* loss = std::get_if<op::Loss>(&instruction.op);
      if (loss != nullptr && loss->hidden_gradient) return std::ldexp(16.0F, -std::ilogb(loss->scale));
    }
  }
  return {};
}

void queue_copy(void* to, int64_t to_pitch, const void* from, int64_t from_pitch, const Region& region,
                cudaMemcpyKind kind, cudaStream_t stream) {
  const char* action = kind == cudaMemcpyHostToDevice ? "copy to the GPU" : "copy from the GPU";
  if (region.height == 1) return check(cudaMemcpyAsync(to, from, region.width, kind, stream), action);
  check(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, region.width, region.height, kind, stream), action);
}

}  // namespace

Card::Card(const BackendSetup& setup) {
  if (const std::string path = setting("SPIKEFIT_CUDA_PROFILE"); !path.empty()) profile_.emplace(path);
  const bool force_fp16 = setting("SPIKEFIT_CUDA_FP16") == "1";
  const int capability = start_cuda(setup.gpu_ordinal);
  const int64_t before = free_bytes();
  stream_ = create<decltype(stream_)>("make a stream", cudaStreamCreateWithFlags, unsigned{cudaStreamNonBlocking});
  pinned_ = create<decltype(pinned_)>("pin host memory", cudaMallocHost, size_t{kPinnedBytes});
  products_.emplace();
  arena_.reset(allocate(setup.arena_bytes, before));
  check(cudaMemsetAsync(arena_.get(), 0, setup.arena_bytes, stream_.get()), "clear the GPU's memory");
  wait();
  taken_bytes_ = before - free_bytes();

  auto* arena = static_cast<std::byte*>(arena_.get());
  std::byte* workspace = arena + setup.workspace.offset;
  const int64_t workspace_bytes = setup.workspace.bytes() - kCounterBytes - kSpareRow.bytes();
  spare_row_ = {setup.workspace.offset + workspace_bytes + kCounterBytes, 1, kSpareRow.columns};
  const Format half = capability < 80 || force_fp16 ? Format::fp16 : Format::bf16;
  products_->use_workspace(workspace, workspace_bytes);
  context_ = {.arena = arena,
              .stream = stream_.get(),
              .products = &*products_,
              .max_blocks = attribute(cudaDevAttrMaxGridDimX, setup.gpu_ordinal),
              .operand = setup.precision == Precision::mixed ? half : Format::f32,
              .repeat = reinterpret_cast<int32_t*>(workspace + workspace_bytes)};
}

// The members are about to release memory that queued work may still use, so this waits for that work.
Card::~Card() { static_cast<void>(cudaStreamSynchronize(stream_.get())); }

void Card::wait() {
  check(cudaStreamSynchronize(stream_.get()), "finish the GPU's work");
  pinned_used_ = 0;
}

void Card::upload(const Region& region, const void* data) {
  const int64_t bytes = region.width * region.height;
  if (bytes == 0) return;
  const bool small = bytes <= kPinnedBytes - pinned_used_;
  if (small) {
    data = std::memcpy(static_cast<std::byte*>(pinned_.get()) + pinned_used_, data, bytes);
    pinned_used_ += round_up(bytes, 16);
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

void Card::queue_segment(Context context, const Replay& replay, const ReadyCallback& ready) {
  for (size_t at = 0; const Instruction& instruction : replay.segment.instructions) {
    context.fusion = replay.fusions[at++];
    const auto queue_one = [&]<typename Operation>(const Operation& op) {
      if constexpr (!std::is_same_v<Operation, op::Ready>) {
        if (context.timeline != nullptr) context.timeline->enter(typeid(Operation));
        queue(context, op, instruction.scratch);
      } else if (ready) {
        ready(context.at<float>(op.gradient), op.gradient.size(), context.stream);
      }
    };
    std::visit(queue_one, instruction.op);
  }
  if (context.repeat != nullptr) queue_next_repeat(context);
}

void Card::capture(Replay& replay) const {
  using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
  cudaStream_t stream = stream_.get();
  // The mode is relaxed, since cuBLASLt loads each kernel when it is first used.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "record a graph");
  std::exception_ptr thrown;
  try {
    if (replay.timeline) replay.timeline->start(stream);
    queue_segment(replay.context, replay, {});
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
  const auto scale = context.operand == Format::fp16 ? loss_scale_of(program) : std::nullopt;
  context.loss_scale = scale.value_or(1);
  std::vector<Replay> replays;
  for (Segment& segment : program) {
    if (segment.repeats == 0 || segment.instructions.empty()) continue;
    std::vector<Fusion> fusions = fuse(segment.instructions, spare_row_);
    Replay& replay = replays.emplace_back(Replay{std::move(segment), std::move(fusions), context});
    if (replay.segment.repeats == 1) replay.context.repeat = nullptr;
    replay.has_ready = std::ranges::any_of(replay.segment.instructions, [](const Instruction& each) {
      return std::holds_alternative<op::Ready>(each.op);
    });
    replay.scaled = scale.has_value();
    if (profile_) replay.timeline = std::make_unique<Timeline>();
    replay.context.timeline = replay.timeline.get();
    capture(replay);
  }
  wait();
  taken_bytes_ += std::max<int64_t>(0, before - free_bytes());
  programs_.push_back(std::move(replays));
  return static_cast<int>(programs_.size() - 1);
}

bool Card::lower_loss_scale(int times) {
  const bool possible = context_.operand == Format::fp16 && times <= kMostScaleCuts;
  scale_cuts_ = possible ? times : 0;
  return possible;
}

void Card::run(int program, const ReadyCallback& ready) {
  int64_t profiled = 0;
  for (const Replay& replay : programs_.at(program)) {
    if (replay.context.repeat != nullptr) {
      check(cudaMemsetAsync(replay.context.repeat, 0, sizeof(int32_t), stream_.get()), "start a loop");
    }
    Context direct = replay.context;
    direct.timeline = nullptr;
    const bool rescaled = scale_cuts_ > 0 && replay.scaled;
    if (rescaled) direct.loss_scale = std::ldexp(direct.loss_scale, -kBitsPerScaleCut * scale_cuts_);
    for (int64_t left = replay.segment.repeats; left > 0; --left) {
      // A graph has its loss scale built in, and cannot call back midway. Then the kernels are queued one by one.
      const bool calls_back = left == 1 && ready && replay.has_ready;
      if (rescaled || calls_back) {
        queue_segment(direct, replay, calls_back ? ready : ReadyCallback());
        continue;
      }
      check(cudaGraphLaunch(replay.graph.get(), stream_.get()), "run a graph");
      if (!profile_) continue;
      wait();
      profile_->write(program, profiled, *replay.timeline);
    }
  }
}

}  // namespace spikefit::cuda
