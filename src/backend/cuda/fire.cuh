#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/lanes.cuh"
#include "backend/cuda/octet.cuh"

namespace spikefit::cuda {

// An op::Neurons on the card. A thread takes eight neurons of one token through all its time steps.
struct Layer {
  NeuronType type;
  int time_steps;
  float gain;
  View spikes;
  View margins;
  NeuronSettings settings;
  float leak;  // Of the gradient.

  Layer(const Context& context, const op::Neurons& neurons)
      : type(neurons.type),
        time_steps(static_cast<int>(neurons.time_steps)),
        gain(neurons.gain),
        spikes(context[neurons.spikes]),
        margins(context[neurons.margins]),
        settings(neurons.settings),
        leak(with_neuron(type, [&](auto neuron) { return neuron.gradient_leak(neurons.settings); })) {}

  Layer slice(int64_t first_row, int64_t count) const {
    Layer part = *this;
    part.spikes = spikes.slice(first_row, count);
    part.margins = margins.slice(first_row, count);
    return part;
  }

  // `current(row, step)` gives an Octet. `octet` may lie in the padding of the spikes, which is cleared.
  template <typename Current>
  __device__ void fire(int64_t token, int64_t octet, const Current& current) const {
    if (8 * octet >= spikes.columns) {
      for (int step = 0; step < time_steps; ++step) spikes.row<uint8_t>(token * time_steps + step)[octet] = 0;
    } else {
      with_neuron(type, [&](auto neuron) { fire_as<decltype(neuron)>(token, octet, current); });
    }
  }

  template <typename Neuron, typename Current>
  __device__ void fire_as(int64_t token, int64_t octet, const Current& current) const {
    Neuron neurons[8];
    for (int step = 0; step < time_steps; ++step) {
      const int64_t row = token * time_steps + step;
      Octet margin = gain * current(row, step);
      uint32_t fired = 0;
      for (int i = 0; i < 8; ++i) {
        margin[i] = neurons[i].step(margin[i], settings);
        fired |= margin[i] >= 0 ? 1U << i : 0;
      }
      spikes.row<uint8_t>(row)[octet] = static_cast<uint8_t>(fired & columns_below(spikes.columns, octet));
      if (!margins) continue;
      if (margins.format == Format::i8) {
        for (int i = 0; i < 8; ++i) margin[i] = narrow_margin(margin[i]);
      }
      store(margins, row, octet, margin);
    }
  }

  // From the last time step to the first, calls take(row, step, the current's gradient).
  template <typename Gradient, typename Take>
  __device__ void backward(int64_t token, int64_t octet, const Gradient& spike_gradient, const Take& take) const {
    // load() waits for its memory at once, so that no two overlap. Narrow margins are asked for a time step ahead.
    const bool ahead = margins.format == Format::i8 && is_whole(margins, octet);
    uint64_t bytes = ahead ? margins.row<uint64_t>((token + 1) * time_steps - 1)[octet] : 0;
    Octet later;
    for (int step = time_steps - 1; step >= 0; --step) {
      const int64_t row = token * time_steps + step;
      const Octet gradient = spike_gradient(row);
      Octet margin = ahead ? octet_of_bytes(bytes) : load(margins, row, octet);
      if (ahead && step > 0) bytes = margins.row<uint64_t>(row - 1)[octet];
      if (margins.format == Format::i8) {
        for (int i = 0; i < 8; ++i) margin[i] = widen_margin(margin[i]);
      }
      for (int i = 0; i < 8; ++i) later[i] = current_gradient(gradient[i], margin[i], later[i], leak);
      take(row, step, gain * later);
    }
  }
};

void queue_fire(const Context& context, const Layer& layer, const View& current);
// In place, from the gradient of the spikes to that of the current.
void queue_fire_backward(const Context& context, const Layer& layer, const View& gradient);

}  // namespace spikefit::cuda
