// cuBLASLt as its manual has it: column-major, with D = alpha * op(A) * op(B) + beta * C.

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "cuda/halves.h"
#include "stand_in.h"

struct cublasLtContext {};

namespace spikefit::harness {
namespace {

struct Matrix {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;

  int64_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }
  int64_t bytes() const { return ((columns - 1) * leading + rows) * element_bytes(); }
  bool operator==(const Matrix&) const = default;

  bool aligned(const void* data, uint64_t to) const {
    return reinterpret_cast<uintptr_t>(data) % to == 0 && leading * element_bytes() % to == 0;
  }

  // Its columns, or else its rows, end to end.
  std::vector<float> read(const void* data, bool by_column) const {
    std::vector<float> values(rows * columns);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t at = column * leading + row;
        values[by_column ? column * rows + row : row * columns + column] =
            type == CUDA_R_32F ? static_cast<const float*>(data)[at]
                               : from_half(static_cast<const uint16_t*>(data)[at], type == CUDA_R_16BF);
      }
    }
    return values;
  }

  void write(void* data, int64_t row, int64_t column, float value) const {
    if (type == CUDA_R_32F) {
      static_cast<float*>(data)[column * leading + row] = value;
    } else {
      static_cast<uint16_t*>(data)[column * leading + row] = to_half(value, type == CUDA_R_16BF);
    }
  }
};

struct Description {
  int32_t transpose_a = CUBLAS_OP_N;
  int32_t transpose_b = CUBLAS_OP_N;
};

// The stand-in's algorithm demands all the workspace and alignment that this allows.
struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};
};
static_assert(sizeof(Preference) <= sizeof(cublasLtMatmulAlgo_t));

template <typename Own, typename Opaque>
Own& as(Opaque* handle) {
  return *reinterpret_cast<Own*>(handle);
}

template <typename Own, typename Opaque>
cublasStatus_t make(Opaque** handle, const Own& value) {
  if (call_fails()) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = reinterpret_cast<Opaque*>(new Own(value));
  ++stand_in().handles;
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Own>
cublasStatus_t destroy(void* handle) {
  delete static_cast<Own*>(handle);
  --stand_in().handles;
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Value>
cublasStatus_t set(Value& attribute, const void* value, size_t bytes) {
  if (call_fails()) return CUBLAS_STATUS_INTERNAL_ERROR;
  if (bytes != sizeof(Value)) return refuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute has the wrong size");
  std::memcpy(&attribute, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

struct Problem {
  Description description;
  Matrix a, b, c, d;

  Problem(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a_layout, cublasLtMatrixLayout_t b_layout,
          cublasLtMatrixLayout_t c_layout, cublasLtMatrixLayout_t d_layout)
      : description(as<Description>(operation)),
        a(as<Matrix>(a_layout)),
        b(as<Matrix>(b_layout)),
        c(as<Matrix>(c_layout)),
        d(as<Matrix>(d_layout)) {}

  bool a_turned() const { return description.transpose_a == CUBLAS_OP_T; }
  bool b_turned() const { return description.transpose_b == CUBLAS_OP_T; }
  int64_t depth() const { return a_turned() ? a.rows : a.columns; }

  cublasStatus_t check() const {
    if (call_fails()) return CUBLAS_STATUS_INTERNAL_ERROR;
    for (const Matrix& each : {a, b, c, d}) {
      if (each.rows < 1 || each.columns < 1 || each.leading < each.rows ||
          std::max(each.leading, each.columns) > INT32_MAX) {
        return refuse(CUBLAS_STATUS_INVALID_VALUE, "a matrix's sizes are out of range");
      }
    }
    if ((a_turned() ? a.columns : a.rows) != d.rows || (b_turned() ? b.rows : b.columns) != d.columns ||
        (b_turned() ? b.columns : b.rows) != depth() || c != d) {
      return refuse(CUBLAS_STATUS_INVALID_VALUE, "the matrices' sizes do not agree");
    }
    if (a.type != b.type || (d.type != a.type && d.type != CUDA_R_32F) ||
        (a.type == CUDA_R_16BF && stand_in().capability < 80)) {
      return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "these types are not in the manual's table for this card");
    }
    return CUBLAS_STATUS_SUCCESS;
  }

  void compute(float alpha, const void* a_data, const void* b_data, float beta, const void* c_data, void* out) const {
    const std::vector<float> left = a.read(a_data, a_turned());
    const std::vector<float> right = b.read(b_data, !b_turned());
    const std::vector<float> added = beta != 0 ? c.read(c_data, true) : std::vector<float>(d.rows * d.columns);
    for (int64_t column = 0; column < d.columns; ++column) {
      for (int64_t row = 0; row < d.rows; ++row) {
        const float sum = dot(&left[row * depth()], &right[column * depth()], depth());
        d.write(out, row, column, alpha * sum + beta * added[column * d.rows + row]);
      }
    }
  }

  // This reads only the copies above, so the sanitizers may skip it.
  __attribute__((no_sanitize("address", "undefined"))) static float dot(const float* x, const float* y, int64_t size) {
    float sum = 0;
    for (int64_t at = 0; at < size; ++at) sum += x[at] * y[at];
    return sum;
  }
};

}  // namespace
}  // namespace spikefit::harness

using namespace spikefit::harness;

const char* cublasLtGetStatusName(cublasStatus_t /*status*/) { return "CUBLAS_STATUS_OF_THE_STAND_IN"; }
const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "the call failed"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return make(handle, cublasLtContext{}); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy<cublasLtContext>(handle); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return make(layout, Matrix{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy<Matrix>(layout); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* made, cublasComputeType_t compute, cudaDataType_t scale) {
  if (compute != CUBLAS_COMPUTE_32F || scale != CUDA_R_32F) return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "not fp32 sums");
  return make(made, Description{});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) { return destroy<Description>(handle); }

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  auto& description = as<Description>(handle);
  if (name == CUBLASLT_MATMUL_DESC_TRANSA) return set(description.transpose_a, value, bytes);
  if (name == CUBLASLT_MATMUL_DESC_TRANSB) return set(description.transpose_b, value, bytes);
  return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "an attribute that the stand-in lacks");
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* made) { return make(made, Preference{}); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  return destroy<Preference>(handle);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name, const void* value,
                                                    size_t bytes) {
  auto& preference = as<Preference>(handle);
  if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return set(preference.workspace_bytes, value, bytes);
  if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return set(preference.reductions, value, bytes);
  return set(preference.alignments.at(name - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES), value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  if (wanted <= 0) return CUBLAS_STATUS_INVALID_VALUE;
  const cublasStatus_t status = Problem(operation, a, b, c, d).check();
  results[0] = {.workspaceSize = as<Preference>(preference).workspace_bytes, .state = status};
  std::memcpy(&results[0].algo, &as<Preference>(preference), sizeof(Preference));
  *found = status == CUBLAS_STATUS_SUCCESS ? 1 : 0;
  return status;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  const Problem problem(operation, a_layout, b_layout, c_layout, d_layout);
  if (const cublasStatus_t status = problem.check(); status != CUBLAS_STATUS_SUCCESS) return status;
  Preference needs;
  std::memcpy(static_cast<void*>(&needs), algorithm, sizeof needs);
  if (workspace_bytes < needs.workspace_bytes || reinterpret_cast<uintptr_t>(workspace) % 256 != 0 ||
      !on_card(workspace, static_cast<int64_t>(workspace_bytes))) {
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "the workspace is too small, off the card, or not aligned to 256 bytes");
  }
  const std::array<std::pair<Matrix, const void*>, 4> given = {
      {{problem.a, a}, {problem.b, b}, {problem.c, c}, {problem.d, d}}};
  bool fast = true;
  for (size_t which = 0; which < given.size(); ++which) {
    const auto& [matrix, data] = given[which];
    if (!on_card(data, matrix.bytes()) || !matrix.aligned(data, needs.alignments[which])) {
      return refuse(CUBLAS_STATUS_INVALID_VALUE, "a matrix is off the card, or less aligned than the preference said");
    }
    const auto distance = static_cast<const char*>(data) - static_cast<const char*>(d);
    if (which < 2 && distance < problem.d.bytes() && -distance < matrix.bytes()) {
      return refuse(CUBLAS_STATUS_INVALID_VALUE, "the output overlaps a factor");
    }
    fast = fast && matrix.aligned(data, 16) && matrix.rows * matrix.element_bytes() % 16 == 0;
  }
  const double size = static_cast<double>(problem.d.rows * problem.d.columns) * static_cast<double>(problem.depth());
  stand_in().products += size;
  stand_in().slow_products += fast ? 0 : size;

  const auto work = [=, scale = *static_cast<const float*>(alpha), kept = *static_cast<const float*>(beta)] {
    static_cast<char*>(workspace)[0] = static_cast<char*>(workspace)[workspace_bytes - 1] = -1;
    problem.compute(scale, a, b, kept, c, d);
  };
  return queue_work(stream, work) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
