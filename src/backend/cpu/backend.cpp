#include "backend/backend.h"

#include <cstring>

#include "backend/cpu/context.h"
#include "memory/arena.h"

namespace spikefit {
namespace {

// A segment's instructions, with each run of those that have tracks sorted by track.
class Schedule {
 public:
  Schedule(const Segment& segment, int threads) : repeats(segment.repeats) {
    for (const Instruction& instruction : segment.instructions) {
      const bool tracked = instruction.track != Instruction::kNoTrack;
      const size_t lists = tracked ? threads : 1;
      if (stages_.empty() || stages_.back().size() != lists) stages_.emplace_back(lists);
      stages_.back().at(tracked ? instruction.track : 0).push_back(instruction);
    }
  }

  void run(const cpu::Context& context) const {
    for (const Stage& stage : stages_) {
      context.split(std::ssize(stage), INT64_MAX, [&](const cpu::Share& share) {
        for (const Instruction& instruction : stage[share.thread]) {
          cpu::run_kernel(context.of(instruction), instruction.op);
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
  explicit CpuBackend(const BackendSetup& setup) : arena_(setup.arena_bytes, setup.threads), crew_(setup.threads) {
    for (int thread = 0; thread < setup.threads; ++thread) {
      std::byte* workspace = arena_.data() + setup.workspace.offset + thread * cpu::kWorkspacePerThread;
      products_.emplace_back(std::span(workspace, cpu::kLibraryBytes));
    }
    context_ = {.base = reinterpret_cast<uintptr_t>(arena_.data()),
                .precision = setup.precision,
                .products = products_,
                .crew = &crew_,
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
    cpu::Context context = context_;
    context.preparing = true;
    Prepared prepared;
    for (const Segment& segment : program) prepared.segments.emplace_back(segment, context.threads());
    crew_.lead(true, [&] {
      for (const Schedule& segment : prepared.segments) segment.run(context);
    });
    programs_.push_back(std::move(prepared));
    return static_cast<int>(programs_.size()) - 1;
  }

  void run(int number, const ReadyCallback& ready) override {
    cpu::Context context = context_;
    Prepared& prepared = programs_.at(number);
    prepared.shares_work = crew_.lead(prepared.shares_work, [&] {
      for (const Schedule& segment : prepared.segments) {
        for (context.repeat = 0; context.repeat < segment.repeats; ++context.repeat) {
          context.ready = ready && context.repeat + 1 == segment.repeats ? &ready : nullptr;
          segment.run(context);
        }
      }
    });
  }

  double measured_mb() const override { return peak_resident_mb(); }

 private:
  struct Prepared {
    std::vector<Schedule> segments;
    bool shares_work = true;  // False once a run has shown that it is too small to.
  };

  std::byte* start(const Region& region, int64_t run) const {
    return arena_.data() + region.offset + run * region.pitch;
  }

  HostArena arena_;
  cpu::Crew crew_;
  std::vector<cpu::Products> products_;
  cpu::Context context_;
  std::vector<Prepared> programs_;
};

}  // namespace

std::unique_ptr<Backend> open_cpu_backend(const BackendSetup& setup) { return std::make_unique<CpuBackend>(setup); }

}  // namespace spikefit
