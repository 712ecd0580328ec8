#pragma once

#include <deque>

#include "model/blocks.h"

namespace spikefit {

// What a plan's tracks have for all of its slices. See slices.h.
struct Tracks {
  int64_t count = 1;
  const Layout* layout = nullptr;  // Of one thread.
  Planner::Level buffers;          // The most that one track takes.
  // A row for each track but the first, which adds to the gradient itself. They are zeros between steps.
  std::vector<Tensor> weight_gradients;  // By block.
  Tensor bias_gradients;
};

// All blocks, on one slice.
class Stack {
 public:
  // Records the forward pass.
  Stack(Recorder& recorder, const Spec& spec, const Parameters& parameters, const Tracks& tracks,
        const Pass::Setup& setup);

  // Takes the tracks' gradients, and finds their buffers' size for this much work each.
  static Tracks plan_tracks(const Spec& spec, const Parameters& parameters, Planner& planner, int64_t count,
                            const Layout& layout, int64_t track_tokens);

  std::vector<SpikeLayer>& spike_layers() { return tracks_.front().pass.spike_layers(); }
  // Call it for each block, from the last to the first.
  void backward(int64_t block, const op::Stream& stream);
  // These add the tracks' gradients to the one that AdamW reads.
  void merge_weights(int64_t block);
  void merge_biases();

 private:
  struct Track {
    Track(const Recorder& given, const Spec& spec, const Parameters& parameters, const Pass::Setup& setup,
          int64_t track_number, int64_t row);

    Recorder recorder;
    Pass pass;
    std::vector<Block> blocks;
    int64_t number, first_row, rows;
  };

  Recorder& recorder_;
  const Parameters& parameters_;
  const Tracks& shared_;
  std::deque<Planner> planners_;
  std::deque<Track> tracks_;
};

}  // namespace spikefit
