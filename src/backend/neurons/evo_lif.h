// LIF in saturating 16-bit integers, with a threshold of 1024. Floats hold such integers exactly.

struct EvoLif {
  static constexpr Coding kCoding = Coding::spikes;
  static constexpr float kLeak = 230.0F / 256;

  SPIKEFIT_HOST_DEVICE static float gradient_leak(const NeuronSettings& /*settings*/) { return kLeak; }

  SPIKEFIT_HOST_DEVICE EvoLif() : potential(splat(0)) {}

  SPIKEFIT_HOST_DEVICE Lane step(Lane current, const NeuronSettings& /*settings*/) {
    const Lane sum = lane_floor(potential * splat(kLeak)) + lane_round(splat(1024) * current);
    const Lane u = lane_min(lane_max(sum, splat(-32768)), splat(32767));
    potential = select(u < splat(1024), u, splat(0));
    return u * splat(1.0F / 1024) - splat(1);
  }

  Lane potential;
};
