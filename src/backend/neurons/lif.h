// Leaky integrate-and-fire: the potential decays by `leak`, fires at 1, and is then reset to 0.

struct Lif {
  static constexpr Coding kCoding = Coding::spikes;

  SPIKEFIT_HOST_DEVICE static float gradient_leak(const NeuronSettings& settings) { return settings.leak; }

  SPIKEFIT_HOST_DEVICE Lif() : potential(splat(0)) {}

  SPIKEFIT_HOST_DEVICE Lane step(Lane current, const NeuronSettings& settings) {
    const Lane u = splat(settings.leak) * potential + current;
    potential = select(u < splat(1), u, splat(0));
    return u - splat(1);
  }

  Lane potential;
};
