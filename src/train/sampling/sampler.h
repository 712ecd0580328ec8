#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace spikefit {

struct Sampling {
  double temperature = 1;  // 0 takes the likeliest token.
  int64_t top_k = 0;       // 0 keeps every token.
  double top_p = 1;        // Of what top_k keeps, the fewest likeliest tokens that hold this share.
  uint64_t seed = 0;
};

// Throws InvalidRequest with every field at fault.
void validate(const Sampling& sampling);

// Draws tokens from logits, in time linear in the vocabulary.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling);

  // The draw depends on the seed, `index` and the logits alone. Logits that are not finite fail as `diverged`.
  int32_t draw(std::span<const float> logits, int64_t index);

 private:
  struct Candidate {
    float weight;
    int32_t token;
  };

  static bool likelier(const Candidate& a, const Candidate& b);
  void keep_top_k(std::span<const float> logits, size_t k);
  // Leaves the candidates that top_p keeps, of a `total` weight, and returns their own.
  double keep_top_p(double total);

  Sampling sampling_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> borderline_;
};

}  // namespace spikefit
