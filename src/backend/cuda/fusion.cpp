#include "backend/cuda/fusion.h"

#include <utility>

namespace spikefit::cuda {
namespace {

bool same(const Tensor& a, const Tensor& b) {
  return a && a.offset == b.offset && a.rows == b.rows && a.columns == b.columns && a.type == b.type;
}

bool overlap(const Tensor& a, const Tensor& b) {
  return a.offset < b.offset + b.bytes() && b.offset < a.offset + a.bytes();
}

// The residual stream, where this operation reads it or adds to it.
Tensor stream_of(const Op& op) {
  if (const auto* embed = std::get_if<op::Embed>(&op)) return embed->x;
  if (const auto* encode = std::get_if<op::Encode>(&op)) return encode->x;
  if (const auto* readout = std::get_if<op::Readout>(&op)) return readout->x;
  const auto* linear = std::get_if<op::Linear>(&op);
  return linear != nullptr && linear->accumulate ? linear->output : Tensor{};
}

// The gradient that this operation writes, if its kernel can also sum the rows.
Tensor summable_gradient(const Op& op) {
  if (const auto* fire = std::get_if<op::FireBackward>(&op)) return fire->gradient;
  if (const auto* encode = std::get_if<op::EncodeBackward>(&op)) return encode->stream.operand;
  const auto* input = std::get_if<op::InputGradient>(&op);
  return input != nullptr && input->neurons.margins ? input->input_gradient : Tensor{};
}

// From an Embed to its Readout, the stream is stored without its biases.
void defer_stream_biases(const std::vector<Instruction>& instructions, const Tensor& spare,
                         std::vector<Fusion>& fusions) {
  Tensor stream;
  std::vector<size_t> users;
  for (size_t at = 0; at < instructions.size(); ++at) {
    const Op& op = instructions[at].op;
    if (std::holds_alternative<op::Embed>(op)) {
      stream = stream_of(op);
      users.clear();
    }
    if (!same(stream_of(op), stream) || stream.columns > spare.columns) continue;
    users.push_back(at);
    if (!std::holds_alternative<op::Readout>(op)) continue;
    for (const size_t user : users) fusions[user].pending_bias = spare.view(0, 1, stream.columns);
    stream = {};
  }
}

void add_biases_in_traces(std::vector<Instruction>& instructions, std::vector<Fusion>& fusions) {
  for (size_t at = 1; at < instructions.size(); ++at) {
    auto* linear = std::get_if<op::Linear>(&instructions[at - 1].op);
    const auto* trace = std::get_if<op::Trace>(&instructions[at].op);
    if (linear == nullptr || linear->accumulate || trace == nullptr || !same(linear->output, trace->values)) continue;
    fusions[at].pending_bias = std::exchange(linear->matrix.bias, {});
  }
}

void sum_gradients_as_they_are_written(std::vector<Instruction>& instructions, std::vector<Fusion>& fusions) {
  for (size_t at = 1; at < instructions.size(); ++at) {
    auto* reader = std::get_if<op::WeightGradient>(&instructions[at].op);
    if (reader == nullptr) continue;
    const auto is_unrelated = [&](const Op& op) {
      const auto* clear = std::get_if<op::Clear>(&op);
      if (clear == nullptr) return std::holds_alternative<op::Ready>(op);
      return !overlap(clear->tensor, reader->output_gradient) && !overlap(clear->tensor, reader->bias_gradient);
    };
    size_t writer = at - 1;
    while (writer > 0 && is_unrelated(instructions[writer].op)) --writer;
    if (!same(summable_gradient(instructions[writer].op), reader->output_gradient)) continue;
    fusions[writer].bias_gradient = std::exchange(reader->bias_gradient, {});
  }
}

}  // namespace

std::vector<Fusion> fuse(std::vector<Instruction>& instructions, const Tensor& spare) {
  std::vector<Fusion> fusions(instructions.size());
  defer_stream_biases(instructions, spare, fusions);
  add_biases_in_traces(instructions, fusions);
  sum_gradients_as_they_are_written(instructions, fusions);
  return fusions;
}

}  // namespace spikefit::cuda
