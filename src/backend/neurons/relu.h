// The rectifier. It does not spike: it is ILIF without the rounding and the ceiling, as a baseline to compare with.

struct Relu {
  static constexpr Coding kCoding = Coding::values;
  static constexpr float kSlope = 0.5F;

  SPIKEFIT_HOST_DEVICE static Response respond(Lane current, const NeuronSettings& /*settings*/) {
    return {lane_max(splat(kSlope) * current, splat(0)), current};
  }
};
