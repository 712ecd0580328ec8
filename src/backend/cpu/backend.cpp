#include "backend/backend.h"

#include <cstring>

#include "backend/cpu/context.h"
#include "memory/arena.h"

namespace spikefit {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const BackendSetup& setup) : arena_(setup.arena_bytes), crew_(setup.threads) {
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
    crew_.lead(true, [&] {
      for (const Segment& segment : program) run_segment(context, segment);
    });
    programs_.push_back({std::move(program)});
    return static_cast<int>(programs_.size()) - 1;
  }

  void run(int number, const ReadyCallback& ready) override {
    cpu::Context context = context_;
    Prepared& prepared = programs_.at(number);
    prepared.shares_work = crew_.lead(prepared.shares_work, [&] {
      for (const Segment& segment : prepared.program) {
        for (context.repeat = 0; context.repeat < segment.repeats; ++context.repeat) {
          context.ready = ready && context.repeat + 1 == segment.repeats ? &ready : nullptr;
          run_segment(context, segment);
        }
      }
    });
  }

  double measured_mb() const override { return peak_resident_mb(); }

 private:
  struct Prepared {
    Program program;
    bool shares_work = true;  // False once a run has shown that it is too small to.
  };

  std::byte* start(const Region& region, int64_t run) const {
    return arena_.data() + region.offset + run * region.pitch;
  }

  static void run_segment(cpu::Context& context, const Segment& segment) {
    for (const Instruction& instruction : segment.instructions) {
      context.scratch = instruction.scratch;
      cpu::run_kernel(context, instruction.op);
    }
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
