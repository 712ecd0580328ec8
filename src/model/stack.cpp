#include "model/stack.h"

namespace spikefit {

Stack::Lane::Lane(const Recorder& given, const Spec& spec, const Parameters& parameters, const Pass::Setup& setup,
                  int64_t lane_number, int64_t row)
    : recorder(given), pass(recorder, spec.request, setup), number(lane_number), first_row(row), rows(setup.x.rows) {
  if (setup.learns) blocks.reserve(spec.request.num_blocks);
  for (int64_t block = 0; block < spec.request.num_blocks; ++block) {
    pass.enter_block(block);
    if (setup.learns) {
      blocks.emplace_back(pass, parameters.block(block), BlockMemory{});
    } else {
      const Planner::Scope scope(recorder.planner);
      const Block unsaved(pass, parameters.block(block), {});
    }
  }
}

Stack::Stack(Recorder& recorder, const Spec& spec, const Parameters& parameters, const Lanes& lanes,
             const Pass::Setup& setup)
    : recorder_(recorder), parameters_(parameters), shared_(lanes) {
  if (lanes.count == 1) {
    lanes_.emplace_back(recorder, spec, parameters, setup, 0, 0);
    return;
  }
  const int64_t window_rows = setup.seq_len * spec.request.time_steps, windows = setup.x.rows / window_rows;
  for (int64_t number = 0; number < lanes.count; ++number) {
    const Planner own = recorder.planner.set_aside(lanes.buffers);
    const int64_t first = windows * number / lanes.count, end = windows * (number + 1) / lanes.count;
    if (first == end || !recorder.keeps()) continue;
    Pass::Setup part = setup;
    part.x = setup.x.slice(first * window_rows, (end - first) * window_rows);
    lanes_.emplace_back(recorder.in_lane(number, *lanes.layout, planners_.emplace_back(own)), spec, parameters, part,
                        number, first * window_rows);
  }
}

Lanes Stack::plan_lanes(const Spec& spec, const Parameters& parameters, Planner& planner, int64_t count,
                        const Layout& layout, int64_t lane_tokens) {
  if (count == 1) return {};
  const bool learns = spec.purpose == Purpose::training;
  const Lanes none;
  Planner own;
  Recorder recorder(layout, own, nullptr);
  const Tensor x{0, lane_tokens * spec.request.time_steps, spec.request.d_model};
  Stack stack(recorder, spec, parameters, none, {.x = x, .seq_len = spec.request.seq_len, .learns = learns});
  if (learns) stack.backward(0, {x, {0, x.rows, x.columns, layout.formats().operand}});  // Each block takes the same.

  Lanes lanes{count, &layout, own.peak()};
  if (!learns) return lanes;
  lanes.weight_gradients.reserve(spec.request.num_blocks);
  for (int64_t block = 0; block < spec.request.num_blocks; ++block) {
    lanes.weight_gradients.push_back(planner.take(Use::working, count - 1, parameters.block_weights(block).columns));
  }
  lanes.bias_gradients = planner.take(Use::working, count - 1, parameters.block_biases().columns);
  return lanes;
}

void Stack::backward(int64_t block, const op::Stream& stream) {
  const Tensor weights = parameters_.block_weights(block), biases = parameters_.block_biases();
  for (Lane& lane : lanes_) {
    const bool first = lane.number == 0;
    const Tensor to_weights =
        first ? parameters_.gradient(weights) : shared_.weight_gradients[block].slice(lane.number - 1, 1);
    const Tensor to_biases = first ? parameters_.gradient(biases) : shared_.bias_gradients.slice(lane.number - 1, 1);
    lane.pass.turn_back(
        {stream.gradient.slice(lane.first_row, lane.rows), stream.operand.slice(lane.first_row, lane.rows)},
        {to_weights.offset - weights.offset, to_biases.offset - biases.offset});
    lane.blocks[block].backward(lane.pass);
  }
}

void Stack::merge_weights(int64_t block) {
  if (shared_.count == 1) return;
  recorder_.emit(op::Merge{shared_.weight_gradients[block], parameters_.gradient(parameters_.block_weights(block))});
}

void Stack::merge_biases() {
  if (shared_.count == 1) return;
  recorder_.emit(op::Merge{shared_.bias_gradients, parameters_.gradient(parameters_.block_biases())});
}

}  // namespace spikefit
