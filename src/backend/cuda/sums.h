#pragma once

// Sums in a fixed order, with no atomic addition of floats, so that a resumed run repeats itself exactly.

#include "backend/cuda/context.h"

namespace spikefit::cuda {

// sums (1, columns) += scale * the sum of the rows of `values`, each times that row of `factors` unless it is absent.
// It is quickest with the scratch of bands().
void queue_column_sums(const Context& context, const Tensor& scratch, const View& values, const View& factors,
                       float scale, const View& sums);

// *sum += scale * the sum of the first column of `values`, which are f32.
void queue_sum(const Context& context, const View& values, float scale, float* sum);

}  // namespace spikefit::cuda
