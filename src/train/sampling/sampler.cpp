#include "train/sampling/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/random.h"

namespace spikefit {
namespace {

constexpr uint64_t kSamplingStream = 0;

// Weights from 0 to 1 sort as their bits do. The leading bits make 16 bands for each power of two.
constexpr uint32_t band(float weight) { return std::bit_cast<uint32_t>(weight) >> 19; }

// Finds the largest logit in independent lanes, which the compiler turns into vector code.
float largest(std::span<const float> logits) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> most;
  most.fill(logits[0]);
  std::array<float, kLanes> zeros{};  // x * 0 is 0, unless x is not finite.
  const auto take = [&](size_t lane, float x) {
    most[lane] = x > most[lane] ? x : most[lane];
    zeros[lane] += x * 0;
  };
  const size_t whole = logits.size() / kLanes * kLanes;
  for (size_t i = 0; i < whole; i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) take(lane, logits[i + lane]);
  }
  for (const float x : logits.subspan(whole)) take(0, x);
  if (std::ranges::count(zeros, 0) != kLanes)
    fail(ErrorKind::diverged, "logits_not_finite", "The model's logits are not finite.");
  return std::ranges::max(most);
}

}  // namespace

void validate(const Sampling& sampling) {
  InvalidRequest::FieldMessages faults;
  if (!std::isfinite(sampling.temperature) || sampling.temperature < 0) {
    faults["temperature"] = message(
        "temperature_invalid", "temperature must be a finite number from 0 up, not {value}.", sampling.temperature);
  }
  if (sampling.top_k < 0)
    faults["top_k"] = message("top_k_invalid", "top_k must be 0 or more, not {value}.", sampling.top_k);
  if (!(sampling.top_p > 0 && sampling.top_p <= 1)) {
    faults["top_p"] = message("top_p_invalid", "top_p must be a number above 0 up to 1, not {value}.", sampling.top_p);
  }
  if (!faults.empty()) throw InvalidRequest(std::move(faults));
}

Sampler::Sampler(const Sampling& sampling) : sampling_(sampling) { validate(sampling); }

bool Sampler::likelier(const Candidate& a, const Candidate& b) {
  return a.weight > b.weight || (a.weight == b.weight && a.token < b.token);
}

// Holds at most 2k candidates, and halves them when they are that many. Most tokens then cost one comparison.
void Sampler::keep_top_k(std::span<const float> logits, size_t k) {
  float least = -std::numeric_limits<float>::infinity();
  const auto halve = [&] {
    std::ranges::nth_element(candidates_, candidates_.begin() + static_cast<ptrdiff_t>(k) - 1, likelier);
    candidates_.resize(k);
    least = candidates_.back().weight;
  };
  candidates_.clear();
  for (size_t token = 0; token < logits.size(); ++token) {
    if (logits[token] <= least) continue;
    candidates_.push_back({logits[token], static_cast<int32_t>(token)});
    if (candidates_.size() == 2 * k) halve();
  }
  halve();
}

// Finds the band in which the share is reached, then the token within it, so that nothing is sorted.
double Sampler::keep_top_p(double total) {
  std::array<double, band(1) + 1> mass{};
  for (const Candidate& candidate : candidates_) mass[band(candidate.weight)] += candidate.weight;
  const double wanted = sampling_.top_p * total;
  double kept = 0;
  uint32_t border = band(1);
  for (; border > 0 && kept + mass[border] < wanted; --border) kept += mass[border];

  borderline_.clear();
  for (const Candidate& candidate : candidates_) {
    if (band(candidate.weight) == border) borderline_.push_back(candidate);
  }
  if (borderline_.empty()) return total;
  auto first = borderline_.begin();
  for (auto last = borderline_.end(); last - first > 1;) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last, likelier);
    double half = 0;
    for (auto candidate = first; candidate != middle; ++candidate) half += candidate->weight;
    if (kept + half >= wanted) {
      last = middle;
    } else {
      kept += half;
      first = middle;
    }
  }
  std::erase_if(candidates_, [least = *first](const Candidate& candidate) { return likelier(least, candidate); });
  return kept + first->weight;
}

int32_t Sampler::draw(std::span<const float> logits, int64_t index) {
  const float most = largest(logits);
  if (sampling_.temperature == 0) return static_cast<int32_t>(std::ranges::find(logits, most) - logits.begin());

  if (sampling_.top_k > 0 && sampling_.top_k < std::ssize(logits)) {
    keep_top_k(logits, sampling_.top_k);
  } else {
    candidates_.resize(logits.size());
    for (size_t token = 0; token < logits.size(); ++token) {
      candidates_[token] = {logits[token], static_cast<int32_t>(token)};
    }
  }

  const auto scale = static_cast<float>(std::clamp(1 / sampling_.temperature, 1e-30, 1e30));
  for (Candidate& candidate : candidates_) candidate.weight = std::exp((candidate.weight - most) * scale);
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  if (sampling_.top_p < 1) total = keep_top_p(total);

  double left = total * 0x1p-53 * static_cast<double>(random_bits(sampling_.seed, kSamplingStream, index) >> 11);
  for (const Candidate& candidate : candidates_) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return std::ranges::min(candidates_, likelier).token;  // Rounding left a sliver past the end.
}

}  // namespace spikefit
