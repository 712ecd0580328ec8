#pragma once

#include <deque>
#include <optional>

#include "backend/backend.h"
#include "backend/cuda/context.h"

namespace spikefit::cuda {

// A CUDA device, with the one allocation and one stream. The calls are Backend's.
class Card {
 public:
  explicit Card(const BackendSetup& setup);
  Card(const Card&) = delete;
  ~Card();

  void upload(const Region& region, const void* data);
  void download(const Region& region, void* data);
  int prepare(Program program);
  void run(int program, const ReadyCallback& ready);
  bool lower_loss_scale(int times);
  int64_t taken_bytes() const { return taken_bytes_; }

 private:
  // A segment, and the graph that was captured from it.
  struct Replay {
    Segment segment;
    std::vector<Fusion> fusions;  // One for each instruction.
    Context context;
    bool has_ready = false;              // It has an op::Ready.
    bool scaled = false;                 // Its gradients are stored times the loss scale.
    std::unique_ptr<Timeline> timeline;  // Only in a profile.
    Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph;
  };

  static void queue_segment(Context context, const Replay& replay, const ReadyCallback& ready);
  void capture(Replay& replay) const;
  void wait();

  Context context_;
  Tensor spare_row_;  // For fuse().
  int64_t taken_bytes_ = 0;
  int64_t pinned_used_ = 0;
  int scale_cuts_ = 0;  // What lower_loss_scale() last set.
  std::optional<Profile> profile_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<void*, cudaFree> arena_;
  Owned<void*, cudaFreeHost> pinned_;  // Pinned host memory, where small uploads wait for the stream.
  std::optional<Products> products_;
  std::deque<std::vector<Replay>> programs_;
};

}  // namespace spikefit::cuda
