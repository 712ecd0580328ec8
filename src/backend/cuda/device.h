#pragma once

#include <deque>
#include <optional>

#include "backend/backend.h"
#include "backend/cuda/context.h"

namespace spikefit::cuda {

// CUDA's device 0, with the one allocation and one stream. The calls are Backend's.
class Card {
 public:
  Card(const BackendSetup& setup, bool force_fp16);
  Card(const Card&) = delete;
  ~Card();

  void upload(const Region& region, const void* data);
  void download(const Region& region, void* data);
  int prepare(Program program);
  void run(int program, const ReadyCallback& ready);
  int64_t taken_bytes() const { return taken_bytes_; }

 private:
  struct Replay {
    Segment segment;
    Context context;
    bool hands_over = false;  // It has an op::Ready.
    Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph;
  };

  void capture(Replay& replay) const;
  void wait();

  Context context_;
  int64_t taken_bytes_ = 0;
  int64_t outbox_used_ = 0;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<void*, cudaFree> arena_;
  Owned<void*, cudaFreeHost> outbox_;  // Pinned host memory, where small uploads wait for the stream.
  std::optional<Products> products_;
  std::deque<std::vector<Replay>> programs_;
};

}  // namespace spikefit::cuda
