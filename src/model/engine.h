#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/spec.h"

namespace spikefit {

// A tensor of model.safetensors. Its elements are 4 bytes: float, or int32 for a sparse layer's `index`.
struct TensorInfo {
  std::string name;
  std::vector<int64_t> shape;  // One or two sizes.
  bool is_index = false;
  std::vector<Slot> slots;  // Those that this engine keeps for it.

  bool has(Slot slot) const { return std::ranges::find(slots, slot) != slots.end(); }
};

// A part of the optimizer's state, such as AdamW's first moment.
struct OptimizerSlot {
  std::string name;
  Slot slot;
};

// Fills `window` with the seq_len + 1 tokens, each below the vocabulary size, of the window with this index.
using WindowSource = std::function<void(int64_t index, std::span<int32_t> window)>;

// Called during the last backward pass with each run of floats that has become final, in the same order on every
// rank. Together the runs are the whole gradient and the loss. `data` is device memory; on `cuda` the run is final
// once the work queued on `stream` is done.
using GradientReady = std::function<void(float* data, int64_t count, void* stream)>;

// Which batch this is, and where a rank's windows start in it. Dropout's masks depend on both.
struct BatchPlace {
  int64_t step = 1;
  int64_t first_window = 0;
};

struct StepResult {
  double loss = 0;
  double gradient_norm = 0;  // Before clipping.
  bool applied = false;      // False where either is not finite: the step then changes nothing.
};

// It has no layers where the neurons do not spike.
struct Activity {
  struct Layer {
    std::string name;
    double firing_rate = 0;
  };

  // The operations of one part of the model for one token, summed over the blocks. docs/evaluation.md has the method.
  struct Part {
    std::string name;
    double accumulates = 0;
    double multiply_accumulates = 0;
    double twin_multiply_accumulates = 0;  // Those of the same model with neurons that do not spike.
  };

  std::vector<Layer> layers;
  std::vector<Part> parts;
  double synaptic_operations_per_token = 0;  // Each spike that enters a matrix, times its fan-out.
};

// The spikes of one layer for one token. A count of n is shown as the n spikes of a steady current of that rate.
struct Raster {
  std::string name;
  int64_t channels = 0;
  std::vector<uint8_t> fired;  // (time_steps, channels), 0 or 1.
};

// A model on a device: the plan of a Spec, its one allocation, and the calls that replay it. One thread at a time.
class Engine {
 public:
  // Takes and touches the whole allocation, or fails as `out_of_memory` or `cuda_unavailable`. It does not ask
  // whether the host has that much free. All tensors start as zeros.
  explicit Engine(const Spec& spec);
  ~Engine();

  const Spec& spec() const;
  const Footprint& footprint() const;
  // What this process holds on the device now: its peak resident size on `cpu`, the card's own figure on `cuda`.
  double measured_mb() const;

  // The tensors, in the file's row-major layout. `first` and `count` are along the first axis, so that a caller
  // can stream. Only an engine for training has slots other than `weights`. A bad sparse index fails as `damaged`.
  const std::vector<TensorInfo>& tensors() const;
  std::vector<OptimizerSlot> optimizer_slots() const;
  void read(size_t tensor, Slot slot, int64_t first, int64_t count, void* out) const;
  void write(size_t tensor, Slot slot, int64_t first, int64_t count, const void* in);
  // Draws the weights, and any connectivity, from the request's seed.
  void initialize();

  // Training. The gradient of the batch's mean loss, on this rank's batch_size / ranks windows. Summing what
  // `ready` is given over all ranks, before update(), gives the whole batch's gradient and loss.
  void compute_gradient(const WindowSource& windows, const GradientReady& ready = {}, BatchPlace place = {});
  // Call it after an update() that found the loss finite but not the gradient, which in fp16 may only have overflowed.
  // It computes that gradient again at a smaller loss scale, or returns false if there is none to try. The next
  // compute_gradient() is back at the usual scale, so nothing of this needs a place in a checkpoint.
  bool retry_gradient(const GradientReady& ready = {});
  // Clips, takes the optimizer's step with this number (from 1), and clears the gradient.
  StepResult update(int64_t step, double learning_rate);

  // Training or evaluation. The summed loss of every token of `count` windows.
  double evaluate(int64_t count, const WindowSource& windows);
  // Evaluation. The most windows that token_losses() takes at once, if each predicts `length` tokens, up to seq_len.
  int64_t windows_at_once(int64_t length) const;
  // The loss of each token of `count` windows, in order, valid until the next call. A window here has length + 1
  // tokens. Each new pair of `count` and `length` takes some time to prepare, and a little memory until the end.
  std::span<const float> token_losses(int64_t count, int64_t length, const WindowSource& windows);
  // The spikes that the last compute_gradient(), evaluate() or token_losses() counted.
  Activity activity() const;

  // Generation. Takes a token, without the cost of the head.
  void feed(int32_t token);
  // The same, then the logits of the token after it, valid until the next call.
  std::span<const float> next(int32_t token);
  // The spikes of the last token that was fed.
  std::vector<Raster> raster() const;
  // Forgets the tokens fed so far.
  void restart();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spikefit
