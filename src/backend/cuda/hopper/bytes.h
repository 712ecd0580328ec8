#pragma once

#include "backend/cuda/context.h"

namespace spikefit::cuda::hopper {

// A matrix whose rows are whole numbers, each times that row's scale.
struct Bytes {
  View values;
  View scales;  // (1, rows). Absent where all are 1.
};

// Each rounds a bf16 matrix as op::Quantize does, into `room`, which holds rounded_bytes() of the result's shape. The
// second takes the matrix's columns as its rows.
Bytes queue_round_rows(const Context& context, const View& matrix, const Tensor& room);
Bytes queue_round_columns(const Context& context, const View& matrix, const Tensor& room);

}  // namespace spikefit::cuda::hopper
