// The integer LIF neuron. Its output is the number of spikes that it fires over all time steps of a steady current, if
// it starts at half its threshold, does not leak, and loses one threshold with each spike.

struct Ilif {
  static constexpr Coding kCoding = Coding::counts;
  static constexpr float kSlope = 0.5F;

  SPIKEFIT_HOST_DEVICE static Response respond(Lane current, const NeuronSettings& settings) {
    const Lane charge = splat(kSlope * settings.time_steps) * current, most = splat(settings.time_steps);
    return {lane_min(lane_max(lane_floor(charge + splat(0.5F)), splat(0)), most),
            lane_min(charge, most + splat(0.5F) - charge)};
  }
};
