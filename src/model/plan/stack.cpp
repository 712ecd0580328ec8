#include "model/plan/stack.h"

#include <algorithm>

#include "model/coding.h"

namespace spikefit {

void spread_matrices(Recorder& recorder, const Parameters& parameters, const Tracks& tracks,
                     const RecordMatrix& record) {
  const auto record_one = [&](Recorder& on, const Linear& linear) {
    const Planner::Scope scope(on.planner);
    record(on, linear);
  };
  if (tracks.count == 1) {
    for (const Linear& linear : parameters.linears) record_one(recorder, linear);
    return;
  }
  Planner measured;
  Recorder measuring(*tracks.layout, measured, nullptr);
  for (const Linear& linear : parameters.block_linears(0)) record_one(measuring, linear);

  const Planner::Scope scope(recorder.planner);
  std::vector<Planner> planners;
  while (std::ssize(planners) < std::min(tracks.count, std::ssize(parameters.linears))) {
    planners.push_back(recorder.planner.set_aside(measured.peak()));
  }
  if (!recorder.keeps()) return;
  std::vector<int64_t> loads(planners.size());
  for (const Linear& linear : parameters.linears) {
    const int64_t track = std::ranges::min_element(loads) - loads.begin();
    loads[track] += linear.weights.size();
    Recorder on_track = recorder.on_track(track, *tracks.layout, planners[track]);
    record_one(on_track, linear);
  }
}

Stack::Track::Track(const Recorder& given, const Spec& spec, const Parameters& parameters, const Layers::Setup& setup,
                    int64_t track_number, int64_t row)
    : recorder(given),
      layers(recorder, spec.request, parameters, setup),
      number(track_number),
      first_row(row),
      rows(setup.x.rows) {
  if (setup.learns) backwards.reserve(spec.request.num_blocks);
  for (int64_t block = 0; block < spec.request.num_blocks; ++block) {
    if (setup.learns) {
      backwards.push_back(layers.record_block(block));
    } else {
      const Planner::Scope scope(recorder.planner);
      layers.record_block(block);
    }
  }
}

Stack::Stack(Recorder& recorder, const Spec& spec, const Parameters& parameters, const Tracks& tracks,
             const Layers::Setup& setup)
    : recorder_(recorder), parameters_(parameters), shared_(tracks) {
  if (tracks.count == 1) {
    tracks_.emplace_back(recorder, spec, parameters, setup, 0, 0);
    return;
  }
  const int64_t window_rows = setup.seq_len * rows_per_token(spec.request), windows = setup.x.rows / window_rows;
  for (int64_t number = 0; number < tracks.count; ++number) {
    const Planner own = recorder.planner.set_aside(tracks.buffers);
    const int64_t first = windows * number / tracks.count, end = windows * (number + 1) / tracks.count;
    if (first == end || !recorder.keeps()) continue;
    Layers::Setup part = setup;
    part.x = setup.x.slice(first * window_rows, (end - first) * window_rows);
    part.first_window += first;
    tracks_.emplace_back(recorder.on_track(number, *tracks.layout, planners_.emplace_back(own)), spec, parameters, part,
                         number, first * window_rows);
  }
}

Tracks Stack::plan_tracks(const Spec& spec, const Parameters& parameters, Planner& planner, int64_t count,
                          const Layout& layout, int64_t track_tokens) {
  if (count == 1) return {};
  const bool learns = spec.purpose == Purpose::training;
  const Tracks none;
  Planner own;
  Recorder recorder(layout, own, nullptr);
  const Tensor x{0, track_tokens * rows_per_token(spec.request), spec.request.d_model};
  Stack stack(recorder, spec, parameters, none, {.x = x, .seq_len = spec.request.seq_len, .learns = learns});
  // Every block's backward pass needs the same room, so one is enough to measure it.
  if (learns) stack.backward(0, {x, {0, x.rows, x.columns, layout.formats().operand}});

  Tracks tracks{count, &layout, own.peak()};
  if (!learns) return tracks;
  tracks.weight_gradients.reserve(spec.request.num_blocks);
  for (int64_t block = 0; block < spec.request.num_blocks; ++block) {
    tracks.weight_gradients.push_back(planner.take(Use::working, count - 1, parameters.block_matrices(block).columns));
  }
  tracks.bias_gradients = planner.take(Use::working, count - 1, parameters.run(Role::block_vector).columns);
  return tracks;
}

void Stack::backward(int64_t block, const op::Stream& stream) {
  const Tensor weights = parameters_.block_matrices(block), biases = parameters_.run(Role::block_vector);
  for (Track& track : tracks_) {
    const bool first = track.number == 0;
    const Tensor to_weights =
        first ? parameters_.gradient(weights) : shared_.weight_gradients[block].slice(track.number - 1, 1);
    const Tensor to_biases = first ? parameters_.gradient(biases) : shared_.bias_gradients.slice(track.number - 1, 1);
    track.layers.record_block_backward(
        block, track.backwards[block],
        {stream.gradient.slice(track.first_row, track.rows), stream.operand.slice(track.first_row, track.rows)},
        {to_weights.offset - weights.offset, to_biases.offset - biases.offset});
  }
}

void Stack::merge_weights(int64_t block) {
  if (shared_.weight_gradients.empty()) return;
  recorder_.emit(op::Merge{shared_.weight_gradients[block], parameters_.gradient(parameters_.block_matrices(block))});
}

void Stack::merge_biases() {
  if (!shared_.bias_gradients) return;
  recorder_.emit(op::Merge{shared_.bias_gradients, parameters_.gradient(parameters_.run(Role::block_vector))});
}

}  // namespace spikefit
