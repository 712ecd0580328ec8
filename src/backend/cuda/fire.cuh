#pragma once

// An op::Neurons on the card, where operands are F. A thread takes eight neurons of one token through all its time
// steps, and fetches each step's numbers while it computes the step before.

#include "backend/cuda/lanes.cuh"
#include "backend/cuda/spikes.cuh"

namespace spikefit::cuda {

// Neurons that have time steps save their margins. Others save a bit: whether the gradient passes.
template <Format F, bool Stepped>
using Margins = std::conditional_t<Stepped, Numbers<F == Format::f32 ? Format::f32 : Format::i8>, BitRows>;

template <Format F, typename Neuron>
struct NeuronLayer {
  static constexpr bool kStepped = Neuron::kCoding == Coding::spikes;
  int time_steps;
  float gain;
  NeuronSettings settings;
  Spikes<F, Neuron::kCoding> spikes;
  Margins<F, kStepped> margins;

  NeuronLayer(const Context& context, const op::Neurons& neurons)
      : time_steps(static_cast<int>(neurons.time_steps)),
        gain(neurons.gain),
        settings(neurons.settings),
        spikes(context[neurons.spikes]),
        margins(context[neurons.margins]) {}

  // The current is to_current(row, step, that octet of `source`). Call it for each of padded_octets(spikes).
  template <Format Source, typename ToCurrent>
  __device__ void fire(int token, int octet, const Numbers<Source>& source, const ToCurrent& to_current) const {
    if constexpr (kStepped) {
      run_steps(token * time_steps, octet, source, to_current);
    } else {
      const Octet current = gain * to_current(token, 0, load(source, token, octet));
      Octet output;
      Bits passes;
      for (int i = 0; i < 8; ++i) {
        const Response response = Neuron::respond(current[i], settings);
        output[i] = response.output;
        passes.bits |= response.margin > 0 ? 1U << i : 0;
      }
      store(spikes, token, octet, output);
      if (margins) store(margins, token, octet, passes);
    }
  }

  template <Format Source, typename ToCurrent>
  __device__ void run_steps(int first, int octet, const Numbers<Source>& source, const ToCurrent& to_current) const {
    Neuron neurons[8];
    auto ahead = fetch(source, first, octet);
    for (int step = 0; step < time_steps; ++step) {
      const int row = first + step;
      const auto now = ahead;
      if (step + 1 < time_steps) ahead = fetch(source, row + 1, octet);
      Octet margin = gain * to_current(row, step, now.unpack());
      Bits fired;
      for (int i = 0; i < 8; ++i) {
        margin[i] = neurons[i].step(margin[i], settings);
        fired.bits |= margin[i] >= 0 ? 1U << i : 0;
      }
      store(spikes, row, octet, fired);
      if (!margins) continue;
      if constexpr (F != Format::f32) {
        for (int i = 0; i < 8; ++i) margin[i] = narrow_margin(margin[i]);
      }
      store(margins, row, octet, margin);
    }
  }
};

// The backward pass is the same for all the neurons that have time steps, and for all the others.
template <Format F, bool Stepped>
struct NeuronGradient {
  int time_steps;
  float gain;
  float factor;  // With time steps, the gradient's leak. Otherwise its slope.
  Margins<F, Stepped> margins;
  BitRows kept;
  float kept_gain;
  float penalty;

  NeuronGradient(const Context& context, const op::Neurons& neurons, float leak_or_slope)
      : time_steps(static_cast<int>(neurons.time_steps)),
        gain(neurons.gain),
        factor(leak_or_slope),
        margins(context[neurons.margins]),
        kept(context[neurons.kept]),
        kept_gain(neurons.kept ? neurons.kept_gain : 1),
        penalty(context.loss_scale * neurons.penalty) {}

  int64_t bytes() const { return bytes_of(margins, kept); }

  // From the last time step to the first, calls take(row, step, the current's gradient, what fetch_gradient(row) gave).
  // That must unpack() to the gradient of that row's spikes.
  template <typename FetchGradient, typename Take>
  __device__ void backward(int token, int octet, const FetchGradient& fetch_gradient, const Take& take) const {
    const int steps = Stepped ? time_steps : 1;
    int row = (token + 1) * steps - 1;
    auto gradient_ahead = fetch_gradient(row);
    auto margin_ahead = fetch(margins, row, octet);
    const Bits passed = kept ? fetch(kept, token, octet) : Bits{0xff};
    Octet later;
    for (int step = steps - 1; step >= 0; --step, --row) {
      const auto gradient_now = gradient_ahead;
      const auto margin_now = margin_ahead;
      if (step > 0) {
        gradient_ahead = fetch_gradient(row - 1);
        margin_ahead = fetch(margins, row - 1, octet);
      }
      const Octet gradient = gradient_now.unpack();
      const Octet stored = margin_now.unpack();
      for (int i = 0; i < 8; ++i) {
        const float given = (passed.bits >> i & 1) != 0 ? fmaf(kept_gain, gradient[i], penalty) : penalty;
        if constexpr (Stepped) {
          later[i] = current_gradient(given, F == Format::f32 ? stored[i] : widen_margin(stored[i]), later[i], factor);
        } else {
          later[i] = given * stored[i] * factor;
        }
      }
      take(row, step, gain * later, gradient_now);
    }
  }
};

// These two call work(layer), with the NeuronLayer or the NeuronGradient of these neurons.
template <typename Work>
void with_layer(const Context& context, const op::Neurons& neurons, const Work& work) {
  context.with_operand([&]<Format F>() {
    with_neuron(neurons.type, [&]<typename Neuron>(Neuron) { work(NeuronLayer<F, Neuron>(context, neurons)); });
  });
}

template <typename Work>
void with_layer_gradient(const Context& context, const op::Neurons& neurons, const Work& work) {
  context.with_operand([&]<Format F>() {
    with_neuron(neurons.type, [&]<typename Neuron>(Neuron) {
      if constexpr (Neuron::kCoding == Coding::spikes) {
        work(NeuronGradient<F, true>(context, neurons, Neuron::gradient_leak(neurons.settings)));
      } else {
        work(NeuronGradient<F, false>(context, neurons, Neuron::kSlope));
      }
    });
  });
}

}  // namespace spikefit::cuda
