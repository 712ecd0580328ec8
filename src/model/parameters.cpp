#include "model/parameters.h"

#include <algorithm>

#include "model/coding.h"

namespace spikefit {
namespace {

size_t number_of(Role role) { return static_cast<size_t>(role); }

// The floats from the start of `first` to the end of `last`.
Tensor span_of(const Tensor& first, const Tensor& last) {
  return first.view(0, 1, (last.offset + round_up(last.bytes(), Planner::kAlignment) - first.offset) / 4);
}

void take_quantized(const Linear& linear, op::Matrix& matrix, Planner& planner, Use use) {
  matrix.quantized = planner.take(use, linear.inputs, linear.outputs, DType::i8);
  matrix.scales = planner.take(use, linear.inputs, 1);
}

}  // namespace

// Returns, for each declared parameter, the member that is to hold its place.
std::vector<Tensor*> Parameters::declare(const Spec& spec, DType spikes) {
  const int64_t d = spec.request.d_model, vocab_size = spec.vocab_size;
  std::vector<Tensor*> members;
  const auto add = [&](Tensor& member, const Parameter& parameter) {
    members.push_back(&member);
    declared.push_back(parameter);
  };
  linears.reserve(spec.request.num_blocks * block.linears.size());
  declared.reserve(3 * linears.capacity() + 5);

  add(readout_mix, {"readout_mix", "", Role::scalar, 1, 1});
  add(readout_gain, {"readout_gain", "", Role::gain, 1, d, {.mean = 1}});
  add(embedding, {"embedding", ".weight", Role::embedding, vocab_size, d, {.deviation = 0.1}});
  for (int64_t number = 0; number < spec.request.num_blocks; ++number) {
    for (const auto& [name, inputs, outputs, deviation, fan_in] : block.linears) {
      Linear& linear = linears.emplace_back(name, inputs, outputs, spikes);
      if (fan_in == 0) {
        add(linear.weights, {name, ".weight", Role::block_matrix, inputs, outputs, {0, deviation}, number, true});
      } else {
        const double wider = deviation * std::sqrt(static_cast<double>(inputs) / static_cast<double>(fan_in));
        add(linear.weights, {name, ".weight", Role::block_matrix, outputs, fan_in, {0, wider}, number});
      }
      add(linear.matrix.bias, {name, ".bias", Role::block_vector, 1, outputs, {}, number});
      if (fan_in > 0) add(linear.index, {name, ".index", Role::connections, outputs, fan_in, {0, 0, inputs}, number});
    }
  }
  add(head, {"head", ".weight", Role::head_matrix, vocab_size, d, {.deviation = 0.02}});
  add(head_bias, {"head", ".bias", Role::head_bias, 1, vocab_size});
  return members;
}

Parameters::Parameters(const Spec& spec, const Layout& layout, Planner& planner)
    : block(block_of(spec.request)), slots_(1) {
  const bool training = spec.purpose == Purpose::training;
  const std::vector<Tensor*> members = declare(spec, output_type(spec.request, layout.formats()));
  const int64_t vocabulary_multiple = layout.formats().vocabulary_multiple;
  for (size_t role = 0; role < kTrainedRoles; ++role) {
    place(static_cast<Role>(role), planner, role == number_of(Role::head_matrix) ? vocabulary_multiple : 1);
  }
  loss = planner.take(Use::weights, 1, 1);
  slots_[0][number_of(Role::loss)] = span_of(loss, loss);
  place(Role::connections, planner);
  for (size_t number = 0; number < declared.size(); ++number) *members[number] = declared[number].weights;
  head.rows = round_up(head.rows, vocabulary_multiple);

  if (training) {
    optimizer = optimizer_of(spec.request);
    take_slot(Roles::all(), Use::gradients, planner);
    for (const OptimizerState& state : optimizer.state) take_slot(state.roles, state.use, planner);
  }
  take_copies(training, layout, planner);
}

void Parameters::place(Role role, Planner& planner, int64_t row_multiple) {
  const bool trained = role != Role::connections;
  for (Parameter& parameter : declared) {
    if (parameter.role != role) continue;
    const Tensor padded = planner.take(Use::weights, round_up(parameter.rows, row_multiple), parameter.columns,
                                       trained ? DType::f32 : DType::i32);
    parameter.weights = padded.slice(0, parameter.rows);
    if (!trained) continue;
    count += parameter.weights.size();
    Tensor& all = slots_[0][number_of(role)];
    all = span_of(all ? all : padded, padded);
  }
}

void Parameters::take_slot(Roles roles, Use use, Planner& planner) {
  Runs& runs = slots_.emplace_back();
  for (size_t role = 0; role < kGradientRoles; ++role) {
    if (roles.has(static_cast<Role>(role))) runs[role] = planner.take(use, 1, slots_[0][role].columns);
  }
}

void Parameters::take_copies(bool training, const Layout& layout, Planner& planner) {
  const bool quantizes = training && layout.formats().quantizes;
  // Whether some product reads a dense matrix as it is stored, rather than packed or quantized.
  const bool as_stored = layout.packed_bytes(linears.front().input, 1, 1) == 0 || (training && !quantizes);
  if (layout.formats().operand == DType::half) {
    const bool any_dense = std::ranges::any_of(linears, [](const Linear& linear) { return !linear.index; });
    narrowed = run(as_stored && any_dense ? Role::block_matrix : Role::head_matrix, Role::head_matrix);
    narrow_ = planner.take(Use::copies, 1, narrowed.columns, DType::half);
  }
  for (Linear& linear : linears) {
    if (linear.index) {
      if (!training) linear.matrix = take_expanded(linear, Direction::forward, layout, planner, Use::copies);
    } else {
      if (as_stored) linear.matrix.operand = operand(linear.weights);
      if (quantizes) take_quantized(linear, linear.matrix, planner, Use::copies);
      linear.matrix.packed =
          planner.take_bytes(Use::copies, layout.packed_bytes(linear.input, linear.inputs, linear.outputs));
    }
  }
}

Tensor Parameters::run(Role first, Role last) const {
  return span_of(slots_[0][number_of(first)], slots_[0][number_of(last)]);
}

Tensor Parameters::block_matrices(int64_t number) const {
  const std::span<const Linear> own = block_linears(number);
  return span_of(own.front().weights, own.back().weights);
}

std::span<const Linear> Parameters::block_linears(int64_t number) const {
  return std::span(linears).subspan(number * block.linears.size(), block.linears.size());
}

Tensor Parameters::in(Slot slot, Role role, Tensor weights) const {
  if (slot == Slot::weights) return weights;
  if (static_cast<size_t>(slot) >= slots_.size() || role == Role::connections) return {};
  const Tensor& all = slots_[static_cast<size_t>(slot)][number_of(role)];
  weights.offset += all.offset - slots_[0][number_of(role)].offset;
  return all ? weights : Tensor{};
}

Tensor Parameters::narrow(const Tensor& weights) const {
  const int64_t first = (weights.offset - narrowed.offset) / 4;
  return narrowed && first >= 0 && first < narrowed.columns ? narrow_.view(first, weights.rows, weights.columns)
                                                            : Tensor{};
}

Slot Parameters::state_slot(std::string_view name) const {
  return optimizer_slot(std::ranges::find(optimizer.state, name, &OptimizerState::name) - optimizer.state.begin());
}

op::Matrix take_expanded(const Linear& linear, Direction direction, const Layout& layout, Planner& planner, Use use) {
  op::Matrix matrix{.bias = linear.matrix.bias};
  const int64_t packed =
      direction == Direction::forward ? layout.packed_bytes(linear.input, linear.inputs, linear.outputs) : 0;
  if (packed > 0) {
    matrix.packed = planner.take_bytes(use, packed);
  } else if (direction == Direction::backward && layout.formats().quantizes) {
    take_quantized(linear, matrix, planner, use);
  } else {
    matrix.operand = planner.take(use, linear.inputs, linear.outputs, layout.formats().operand);
  }
  return matrix;
}

}  // namespace spikefit
