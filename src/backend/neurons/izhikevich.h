// Izhikevich's regular-spiking neuron, in millivolts, with one Euler step for each time step.

struct Izhikevich {
  static constexpr Coding kCoding = Coding::spikes;

  SPIKEFIT_HOST_DEVICE static float gradient_leak(const NeuronSettings& /*settings*/) { return 0.5F; }

  SPIKEFIT_HOST_DEVICE Izhikevich() : potential(splat(-65)), recovery(splat(-13)) {}

  SPIKEFIT_HOST_DEVICE Lane step(Lane current, const NeuronSettings& /*settings*/) {
    const Lane v = potential;
    const Lane sum = v + (splat(0.04F) * v + splat(5)) * v + splat(140) - recovery + splat(40) * current;
    const Lane u = lane_max(sum, splat(-80));
    recovery = recovery + splat(0.02F) * (splat(0.2F) * v - recovery) + select(u < splat(30), splat(0), splat(8));
    potential = select(u < splat(30), u, splat(-65));
    return (u - splat(30)) * splat(1.0F / 95);
  }

  Lane potential;
  Lane recovery;
};
