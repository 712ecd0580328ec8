#include "capacity/cost.h"

#include <array>

#include "backend/layout/cpu.h"
#include "model/plan/slices.h"

namespace spikefit {
namespace {

// In picoseconds, for one unit of a kind of work.
struct Times {
  double cpu_mixed, cpu_fp32, avx2_mixed, avx2_fp32, gpu_mixed, gpu_fp32;
};

// The CPU's times are of one Zen 5 thread, and those for a processor with only AVX2 of one Zen 3 thread, as
// bench/fit_costs.py fits them. Where two kinds always come together, one may hold the time of both.
// The GPU's are assumed, and not measured. They are those of a card that starts a kernel in 4 microseconds, moves 1 TB
// a second, and does 50 trillion multiply-adds a second in 16 bits or 10 trillion in 32.
// clang-format off
constexpr std::array<Times, kWorkKinds> kTimes = {{
  {1.33e5, 3.49e5, 0,      1e6,    4e6,  4e6},  // operation
  {8440,   5530,   1.66e4, 1.02e4, 0,    0},    // row
  {1.3,    2.03,   2.78,   5.25,   0.02, 0.1},  // spike_product
  {2.13,   0,      9.21,   0,      0.02, 0.1},  // count_product, which a CPU has only under `mixed`
  {4.23,   8.29,   17.7,   25.2,   0.02, 0.1},  // real_product
  {1.56,   3.38,   12.5,   6.19,   0.02, 0.1},  // spike_weight_gradient
  {2.41,   0,      18.9,   0,      0.02, 0.1},  // count_weight_gradient
  {3.16,   8.81,   0,      23.9,   0.02, 0.1},  // input_gradient
  {3.11,   8.24,   11.2,   24.7,   0.02, 0.1},  // head_product
  {115,    88.3,   353,    208,    4,    6},    // logit
  {1.27,   2.96,   0.659,  6.2,    0.1,  0.3},  // spike_attention
  {4.57,   2.04,   31.3,   8.39,   0.1,  0.3},  // other_attention
  {183,    181,    270,    442,    1,    1},    // attention_score
  {13000,  13500,  4.47e4, 2.59e4, 0,    0},    // attention_row
  {51.5,   0,      339,    0,      6,    12},   // spiking_neuron
  {137,    123,    566,    278,    6,    12},   // evo_lif_neuron
  {72.3,   114,    167,    305,    4,    8},    // element
  {37.1,   71.4,   148,    247,    2,    4},    // weight_read
  {348,    0,      702,    209,    32,   32},   // weight_update
  {349,    637,    459,    794,    0,    0},    // uncached_weight
  {4.09,   7.95,   16.4,   25.9,   0.02, 0.1},  // optimizer_product
}};
// clang-format on

// What it costs to use several threads, as measured with two. Each varies with how far apart the cores are.
// Threads that share an operation wait for each other, and read activations from each other's caches.
constexpr double kSharedOperationPicoseconds = 4e6;
constexpr double kSharedElementPicoseconds = 100;
// After each update, the blocks' matrices pass from one core's cache to the others'.
constexpr double kPassedWeightPicoseconds = 600;

double Times::* column_of(const Request& request) {
  const bool mixed = request.precision == Precision::mixed;
  if (request.device != Device::cpu) return mixed ? &Times::gpu_mixed : &Times::gpu_fp32;
  if (cpu::has_only_avx2()) return mixed ? &Times::avx2_mixed : &Times::avx2_fp32;
  return mixed ? &Times::cpu_mixed : &Times::cpu_fp32;
}

Work seconds_of(const Work& work, const Spec& spec) {
  const bool on_cpu = spec.request.device == Device::cpu;
  const auto column = column_of(spec.request);
  const double threads = on_cpu ? spec.threads : 1;
  Work seconds{};
  for (size_t kind = 0; kind < kWorkKinds; ++kind) seconds[kind] = 1e-12 * work[kind] * kTimes[kind].*column / threads;
  if (threads > 1 && tracks_of(spec) == 1) {
    const auto add = [&](WorkKind kind, double picoseconds) {
      seconds[static_cast<size_t>(kind)] += 1e-12 * work[static_cast<size_t>(kind)] * picoseconds;
    };
    add(WorkKind::operation, kSharedOperationPicoseconds);
    for (const WorkKind kind : {WorkKind::spiking_neuron, WorkKind::evo_lif_neuron, WorkKind::element}) {
      add(kind, kSharedElementPicoseconds / threads);
    }
  }
  return seconds;
}

// A sparse matrix passes in its expanded form. Each track needs every weight, while sharing threads each need a part.
double passing_seconds(const Spec& spec) {
  if (spec.request.device != Device::cpu || spec.threads == 1) return 0;
  int64_t weights = 0;
  for (const LinearDeclaration& linear : block_of(spec.request).linears) weights += linear.inputs * linear.outputs;
  const double share = tracks_of(spec) > 1 ? 1 : 2.0 / spec.threads;
  return 1e-12 * kPassedWeightPicoseconds * share * static_cast<double>(weights * spec.request.num_blocks);
}

}  // namespace

BatchWork reference_seconds(const BatchWork& work, const Spec& spec) {
  BatchWork seconds{seconds_of(work.step, spec), seconds_of(work.validation, spec), work.weights};
  seconds.step[static_cast<size_t>(WorkKind::weight_update)] += passing_seconds(spec);
  return seconds;
}

}  // namespace spikefit
