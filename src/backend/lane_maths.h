// Neuron and optimizer maths, written once for the CPU's vectors and CUDA's threads.
//
// This file has no guard: Highway needs a copy for each target. Include "backend/constants.h", then include this
// inside a namespace that has defined the type `Lane`, with arithmetic and comparison operators, and the functions
// splat, select, lane_min, lane_max, lane_floor, lane_round (ties to even) and lane_sqrt. Compile it without implicit
// FMA contraction, so that every device rounds alike.

template <NeuronType Type>
struct Neuron {
  Lane potential;
  Lane recovery;  // Izhikevich only.

  SPIKEFIT_HOST_DEVICE Neuron() : potential(splat(Type == NeuronType::izhikevich ? -65 : 0)), recovery(splat(-13)) {}

  // Takes one time step's current and returns the margin to threshold. It has fired where that is at least 0.
  SPIKEFIT_HOST_DEVICE Lane step(Lane current) {
    if constexpr (Type == NeuronType::lif) {
      const Lane u = splat(leak_of(Type)) * potential + current;
      potential = select(u < splat(1), u, splat(0));
      return u - splat(1);
    } else if constexpr (Type == NeuronType::evo_lif) {
      const Lane sum = lane_floor(potential * splat(leak_of(Type))) + lane_round(splat(1024) * current);
      const Lane u = lane_min(lane_max(sum, splat(-32768)), splat(32767));
      potential = select(u < splat(1024), u, splat(0));
      return u * splat(1.0F / 1024) - splat(1);
    } else {
      const Lane v = potential;
      const Lane sum = v + (splat(0.04F) * v + splat(5)) * v + splat(140) - recovery + splat(40) * current;
      const Lane u = lane_max(sum, splat(-80));
      recovery = recovery + splat(0.02F) * (splat(0.2F) * v - recovery) + select(u < splat(30), splat(0), splat(8));
      potential = select(u < splat(30), u, splat(-65));
      return (u - splat(30)) * splat(1.0F / 95);
    }
  }
};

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
