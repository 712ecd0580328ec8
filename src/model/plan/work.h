#pragma once

// How much of each kind of work a plan's operations do. capacity/cost.h puts times on the kinds.

#include <array>
#include <cstddef>

#include "model/spec.h"

namespace spikefit {

// Products are counted in multiply-adds, as if every spike had fired.
enum class WorkKind {
  operation,  // Each start of a kernel.
  row,        // Each row that an operation reads.
  spike_product,
  count_product,
  real_product,  // Of real values, forward or for the weights' gradient.
  spike_weight_gradient,
  count_weight_gradient,
  input_gradient,
  head_product,
  logit,
  spike_attention,  // For each pair of positions and each channel.
  other_attention,
  attention_score,  // For each pair of positions and each head.
  attention_row,    // For each position and each head.
  spiking_neuron,   // Each LIF or Izhikevich neuron at each time step, forward or backward.
  evo_lif_neuron,
  element,      // Each other number of an activation that is written.
  weight_read,  // Each weight that an operation goes through once for a slice.
  weight_update,
  uncached_weight,  // Each weight again, as far as the model is too large for a processor's cache.
  optimizer_product,
};
inline constexpr size_t kWorkKinds = static_cast<size_t>(WorkKind::optimizer_product) + 1;

using Work = std::array<double, kWorkKinds>;  // By WorkKind.

// What one process does. On tracks, every track counts as doing as much as the busiest one.
struct BatchWork {
  Work step{};         // The gradient of a batch, and the update.
  Work validation{};   // The loss of a batch.
  double weights = 0;  // The trained numbers.
};

// The spec is for training. This is pure arithmetic, and takes the same time whatever the sizes.
BatchWork work_of(const Spec& spec);

}  // namespace spikefit
