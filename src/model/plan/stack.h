#pragma once

#include <deque>

#include "model/layers.h"

namespace spikefit {

// What a plan's tracks keep from one slice to the next. slices.h explains tracks.
struct Tracks {
  int64_t count = 1;
  const Layout* layout = nullptr;  // Of one thread.
  Planner::Level buffers;          // The most that one track takes.
  // The tracks' copies of the gradient, a row for each. The first track has none: it adds to the gradient itself.
  // The copies are zeros between steps.
  std::vector<Tensor> weight_gradients;  // By block.
  Tensor bias_gradients;
};

// Calls `record` for each of the blocks' matrices. With tracks, each matrix goes to the one that has had least so far.
void spread_matrices(Recorder& recorder, const Parameters& parameters, const Tracks& tracks,
                     const RecordMatrix& record);

// Records all the blocks for one slice, on tracks if there are any.
class Stack {
 public:
  // Records the forward pass.
  Stack(Recorder& recorder, const Spec& spec, const Parameters& parameters, const Tracks& tracks,
        const Layers::Setup& setup);

  // Takes the tracks' copies of the gradient, and measures the buffers that one track needs for `track_tokens`.
  static Tracks plan_tracks(const Spec& spec, const Parameters& parameters, Planner& planner, int64_t count,
                            const Layout& layout, int64_t track_tokens);

  // Those of the first track. Every track records the same layers.
  const Layers& layers() const { return tracks_.front().layers; }
  // Call it for each block, from the last to the first.
  void backward(int64_t block, const op::Stream& stream);
  // These add the tracks' gradients to the one that the optimizer reads.
  void merge_weights(int64_t block);
  void merge_biases();

 private:
  struct Track {
    Track(const Recorder& given, const Spec& spec, const Parameters& parameters, const Layers::Setup& setup,
          int64_t track_number, int64_t row);

    Recorder recorder;
    Layers layers;
    std::vector<Backward> backwards;  // By block.
    int64_t number, first_row, rows;
  };

  Recorder& recorder_;
  const Parameters& parameters_;
  const Tracks& shared_;
  std::deque<Planner> planners_;
  std::deque<Track> tracks_;
};

}  // namespace spikefit
