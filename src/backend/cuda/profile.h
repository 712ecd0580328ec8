#pragma once

// SPIKEFIT_CUDA_PROFILE names a file, which gets a line for each kernel that a graph runs: its time and its cost.

#include <fstream>
#include <string>
#include <typeinfo>
#include <vector>

#include "backend/cuda/status.h"

namespace spikefit::cuda {

// The least that one launch must do.
struct Cost {
  int64_t bytes = 0;  // Each byte that it reads, once, and each that it writes, once.
  int64_t flops = 0;  // Of its matrix products, with two for a multiplication and its addition.
};

// The launches of one graph, with an event after each.
class Timeline {
 public:
  using Event = Owned<cudaEvent_t, cudaEventDestroy>;

  struct Launch {
    std::string operation;
    std::string kernel;
    Cost cost;
    Event end;
  };

  // Call these three while the graph is being captured.
  void start(cudaStream_t stream);
  void enter(const std::type_info& operation);
  void add(cudaStream_t stream, const std::type_info& kernel, const Cost& cost);

  const std::vector<Launch>& launches() const { return launches_; }
  // Of this launch, in the graph's last run, which must have ended.
  double seconds(size_t launch) const;

 private:
  Event start_;
  std::string operation_;
  std::vector<Launch> launches_;
};

class Profile {
 public:
  // Adds to the file, so that each process that opens the card has its lines there.
  explicit Profile(std::string path);

  // `number` counts the launches of this run of the program, through all its graphs.
  void write(int program, int64_t& number, const Timeline& timeline);

 private:
  void flush();

  std::string path_;
  std::ofstream file_;
};

}  // namespace spikefit::cuda
