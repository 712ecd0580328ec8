// Neuron and optimizer maths, written once for the CPU's vectors and CUDA's threads.
//
// This file has no guard: Highway needs a copy for each target. Include "backend/constants.h", then include this
// inside a namespace that has defined the type `Lane`, with arithmetic and comparison operators, and the functions
// splat, select, lane_min, lane_max, lane_floor, lane_round (ties to even) and lane_sqrt. Compile it without implicit
// FMA contraction, so that every device rounds alike.

// What a neuron without time steps makes of its current.
struct Response {
  Lane output;
  Lane margin;  // The gradient passes where this is above 0.
};

// Each kind of neuron is one file, and one case of with_neuron(). Its kCoding says what else it has.
//
// With Coding::spikes, a new object is at rest, and has:
//   step(current, settings)      Takes one time step's current, and returns the margin to threshold. The neuron has
//                                fired where that is at least 0.
//   gradient_leak(settings)      The share of the gradient that passes to the step before, where it did not fire.
//
// With any other coding it has no state, and has:
//   respond(current, settings)   Returns its Response for all the time steps together.
//   kSlope                       The gradient of its output, as the next layer reads it, where the gradient passes.
#include "backend/neurons/evo_lif.h"
#include "backend/neurons/ilif.h"
#include "backend/neurons/izhikevich.h"
#include "backend/neurons/lif.h"
#include "backend/neurons/relu.h"

// Calls body(neuron) with a neuron of this type.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <typename Body>
SPIKEFIT_HOST_DEVICE auto with_neuron(NeuronType type, const Body& body) {
  switch (type) {
    case NeuronType::lif:
      return body(Lif());
    case NeuronType::evo_lif:
      return body(EvoLif());
    case NeuronType::izhikevich:
      return body(Izhikevich());
    case NeuronType::ilif:
      return body(Ilif());
    case NeuronType::relu:
      return body(Relu());
  }
  __builtin_unreachable();
}

// One time step of the backward pass, from the last to the first. `later` is what the step after this one returned.
SPIKEFIT_HOST_DEVICE inline Lane current_gradient(Lane spike_gradient, Lane margin, Lane later, Lane leak) {
  return spike_gradient / (splat(1) + splat(16) * margin * margin) + select(margin < splat(0), leak * later, splat(0));
}

// A margin as a whole number that fits i8. Rounding down keeps its sign, which is the spike.
SPIKEFIT_HOST_DEVICE inline Lane narrow_margin(Lane margin) {
  return lane_floor(lane_min(lane_max(margin * splat(kMarginSteps), splat(-128)), splat(127)));
}

SPIKEFIT_HOST_DEVICE inline Lane widen_margin(Lane stored) { return (stored + splat(0.5F)) * splat(1 / kMarginSteps); }

SPIKEFIT_HOST_DEVICE inline void adamw(Lane& weight, Lane& first, Lane& second, Lane raw_gradient, float weight_decay,
                                       const StepControl& control) {
  const Lane gradient = raw_gradient * splat(control.clip_factor);
  first = splat(kFirstBeta) * first + splat(1 - kFirstBeta) * gradient;
  second = splat(kSecondBeta) * second + splat(1 - kSecondBeta) * gradient * gradient;
  const Lane spread = lane_sqrt(second) * splat(control.second_correction) + splat(kAdamEpsilon);
  weight = weight * splat(1 - control.learning_rate * weight_decay) -
           splat(control.learning_rate * control.first_correction) * first / spread;
}

// Moves the momentum toward the gradient, and returns the direction to step in, which looks ahead as Nesterov's does.
SPIKEFIT_HOST_DEVICE inline Lane muon_direction(Lane& momentum, Lane raw_gradient, const StepControl& control) {
  const Lane gradient = raw_gradient * splat(control.clip_factor);
  momentum = momentum + splat(1 - kMuonBeta) * (gradient - momentum);
  return gradient + splat(kMuonBeta) * (momentum - gradient);
}

SPIKEFIT_HOST_DEVICE inline Lane descend(Lane weight, Lane direction, float gain, float weight_decay,
                                         const StepControl& control) {
  return weight * splat(1 - control.learning_rate * weight_decay) - splat(control.learning_rate * gain) * direction;
}
