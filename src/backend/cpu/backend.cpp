#include "backend/backend.h"

#include <cstring>

#include "backend/cpu/context.h"
#include "backend/cpu/tilings.h"
#include "memory/arena.h"

namespace spikefit {
namespace {

// A segment's instructions in stages. A stage is either one list that all threads share, or a list for each track.
class StagedSegment {
 public:
  StagedSegment(const Segment& segment, int threads) : repeats(segment.repeats) {
    for (const Instruction& instruction : segment.instructions) {
      const bool tracked = instruction.track != Instruction::kNoTrack;
      const size_t lists = tracked ? threads : 1;
      if (stages_.empty() || stages_.back().size() != lists) stages_.emplace_back(lists);
      stages_.back().at(tracked ? instruction.track : 0).push_back(instruction);
    }
  }

  void run(const cpu::Context& context, void (*action)(const cpu::Context&, const Op&)) const {
    for (const Stage& stage : stages_) {
      context.split(std::ssize(stage), INT64_MAX, [&](const cpu::Share& share) {
        for (const Instruction& instruction : stage[share.thread]) {
          action(context.of(instruction), instruction.op);
        }
      });
    }
  }

  int64_t repeats;

 private:
  using Stage = std::vector<std::vector<Instruction>>;  // Lists that run side by side.

  std::vector<Stage> stages_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const BackendSetup& setup) : arena_(setup.arena_bytes, setup.threads), pool_(setup.threads) {
    for (int thread = 0; thread < setup.threads; ++thread) {
      std::byte* workspace = arena_.data() + setup.workspace.offset + thread * cpu::kWorkspacePerThread;
      products_.emplace_back(std::span(workspace, cpu::kLibraryBytes));
    }
    context_ = {.base = reinterpret_cast<uintptr_t>(arena_.data()),
                .precision = setup.precision,
                .products = products_,
                .pool = &pool_,
                .workspace = setup.workspace};
  }

  void upload(const Region& region, const void* data) override {
    for (int64_t run = 0; run < region.height; ++run) {
      std::memcpy(start(region, run), static_cast<const std::byte*>(data) + run * region.width, region.width);
    }
  }

  void download(const Region& region, void* data) override {
    for (int64_t run = 0; run < region.height; ++run) {
      std::memcpy(static_cast<std::byte*>(data) + run * region.width, start(region, run), region.width);
    }
  }

  int prepare(Program program) override {
    Prepared prepared;
    for (const Segment& segment : program) prepared.segments.emplace_back(segment, context_.threads());
    pool_.run(true, [&] {
      for (const StagedSegment& segment : prepared.segments) segment.run(context_, cpu::prepare_kernel);
    });
    programs_.push_back(std::move(prepared));
    return static_cast<int>(programs_.size()) - 1;
  }

  void run(int number, const ReadyCallback& ready) override {
    cpu::Context context = context_;
    Prepared& prepared = programs_.at(number);
    prepared.shares_work = pool_.run(prepared.shares_work, [&] {
      for (const StagedSegment& segment : prepared.segments) {
        for (context.repeat = 0; context.repeat < segment.repeats; ++context.repeat) {
          context.ready = ready && context.repeat + 1 == segment.repeats ? &ready : nullptr;
          segment.run(context, cpu::run_kernel);
        }
      }
    });
  }

  double measured_mb() const override { return peak_resident_mb(); }

 private:
  struct Prepared {
    std::vector<StagedSegment> segments;
    bool shares_work = true;  // False once a run has shown that it is too small to share among threads.
  };

  std::byte* start(const Region& region, int64_t run) const {
    return arena_.data() + region.offset + run * region.pitch;
  }

  HostArena arena_;
  cpu::ThreadPool pool_;
  std::vector<cpu::Products> products_;
  cpu::Context context_;
  std::vector<Prepared> programs_;
};

}  // namespace

void cpu::prepare_kernel(const Context& context, const Op& op) {
  for (const ProductShape& shape : product_shapes(op, context.threads())) {
    if (takes_integers(shape, context.precision)) continue;
    for (Products& products : context.products) products.prepare(shape);
  }
}

std::unique_ptr<Backend> open_cpu_backend(const BackendSetup& setup) { return std::make_unique<CpuBackend>(setup); }

}  // namespace spikefit
