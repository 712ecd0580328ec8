#include "model/plan.h"

#include "backend/constants.h"
#include "model/ends.h"
#include "model/slices.h"

namespace spikefit {
namespace {

double to_mb(Bytes bytes) { return static_cast<double>(bytes) / (1 << 20); }

std::unique_ptr<Layout> layout_of(const Spec& spec, int threads) {
  const Precision precision = spec.request.precision;
  return spec.request.device == Device::cuda ? cuda_layout(precision) : cpu_layout(precision, threads);
}

}  // namespace

// A size may grow past where tracks are used, or up to there. So that it never plans less, both ways would fit.
Plan::Plan(const Spec& spec, Keep keep) : Plan(spec, keep, tracks_of(spec)) {
  if (tracks_.count > 1) {
    planner_.raise_peak(Plan(spec, Keep::sizes, 1).bytes());
  } else if (const auto tracked = largest_on_tracks(spec)) {
    planner_.raise_peak(Plan(tracked->spec, Keep::sizes, tracked->tracks).bytes());
  }
}

Plan::Plan(const Spec& spec, Keep keep, int64_t tracks)
    : spec_(spec),
      keep_(keep),
      layout_(layout_of(spec, spec.threads)),
      track_layout_(layout_of(spec, tracks > 1 ? 1 : spec.threads)),
      parameters(spec, *layout_, planner_) {
  workspace = planner_.take_bytes(Use::workspace, layout_->workspace_bytes());
  control = planner_.take_bytes(Use::working, sizeof(StepControl));
  spec.purpose == Purpose::generation ? record_generation() : record_batches(tracks);
  record_weights();
}

Recorder Plan::record(Task task, int64_t repeats) {
  return {*layout_, planner_, keep_ == Keep::programs ? &program(task).emplace_back(repeats) : nullptr};
}

void Plan::record_weights() {
  const auto copy_layers = [&](Recorder& recorder) {
    for (const Layer& layer : parameters.layers) {
      if (layer.index && (layer.matrix.operand || layer.matrix.packed)) recorder.expand(layer, layer.matrix);
      if (!layer.index) recorder.convert(layer.weights, layer.matrix);
    }
  };
  Recorder refresh = record(Task::refresh);
  for (const ParameterGroup& group : parameters.groups) {
    if (group.narrow) refresh.emit(op::Narrow{group.weights, group.narrow});
  }
  copy_layers(refresh);
  if (spec_.purpose != Purpose::training) return;

  Recorder update = record(Task::update);
  update.emit(op::GradientNorm{parameters.gradient(span_of(parameters.embedding, parameters.readout_mix)),
                               parameters.gradient(parameters.loss), static_cast<float>(spec_.request.grad_clip),
                               control});
  for (const auto& [weights, narrow, decays] : parameters.groups) {
    update.emit(op::AdamW{weights, parameters.gradient(weights), parameters.in(Slot::first_moment, weights),
                          parameters.in(Slot::second_moment, weights), narrow,
                          decays ? static_cast<float>(spec_.request.weight_decay) : 0, control});
  }
  copy_layers(update);
}

void Plan::record_batches(int64_t tracks) {
  const bool training = spec_.purpose == Purpose::training;
  const Slices slices(spec_, *track_layout_, tracks);
  const int64_t seq_len = spec_.request.seq_len, windows = slices.windows;
  tracks_ = Stack::plan_tracks(spec_, parameters, planner_, tracks, *track_layout_, slices.track_tokens);
  tokens = planner_.take(Use::tokens, slices.batch, seq_len + 1, DType::i32);
  spike_counts = planner_.take(Use::working, spec_.request.num_blocks * kMaxSpikeLayersPerBlock, 1, DType::i64);
  evaluation_loss = planner_.take(Use::working, 1, 1);
  evaluation_windows = windows;
  const auto slice = [&](int64_t first, int64_t count) { return Slice{{tokens.slice(first, count)}, count * seq_len}; };

  const Recorder unkept(*layout_, planner_, nullptr);
  const Slice largest{slice(0, windows).windows, tracks * slices.track_tokens};
  training ? record_gradient(unkept, largest, true) : record_evaluation(unkept, largest, tracks_);
  if (tracks > 1) record_evaluation(unkept, slice(0, 1), {});
  if (keep_ == Keep::sizes) return;

  if (training) {
    // The last slice is recorded apart where it is shorter, or where tracks merge their gradients in it.
    const int64_t last = tracks > 1 ? (slices.batch - 1) % windows + 1 : slices.batch % windows;
    const int64_t earlier = (slices.batch - last) / windows;
    if (earlier > 0) record_gradient(record(Task::gradient, earlier), slice(0, windows), last == 0);
    if (last > 0) record_gradient(record(Task::gradient), slice(slices.batch - last, last), true);
  }
  record_evaluation(record(Task::evaluate), slice(0, windows), tracks_);
  if (windows > 1) record_evaluation(record(Task::evaluate_one), slice(0, 1), {});
}

void Plan::record_gradient(Recorder recorder, const Slice& slice, bool last) {
  const Request& request = spec_.request;
  const auto ready = [&](const Tensor& first, const Tensor& end) {
    if (last) recorder.emit(op::Ready{parameters.gradient(span_of(first, end))});
  };
  const Planner::Scope scope(planner_);
  Ends ends(recorder, request, parameters, slice.windows, slice.tokens, true);
  Stack stack(recorder, spec_, parameters, tracks_, {ends.x(), request.seq_len, true, spike_counts});
  const auto batch_tokens = static_cast<float>(request.batch_size * request.seq_len);
  const op::Stream stream = ends.add_loss(ends.read_out(), 1 / batch_tokens, parameters.gradient(parameters.loss));
  ready(parameters.head, parameters.head);
  for (int64_t number = request.num_blocks - 1; number >= 0; --number) {
    stack.backward(number, stream);
    if (last) stack.merge_weights(number);
    ready(parameters.block_weights(number), parameters.block_weights(number));
  }
  if (last) stack.merge_biases();
  ends.embed_backward();
  ready(parameters.embedding, parameters.embedding);
  ready(parameters.head_bias, parameters.loss);
}

void Plan::record_evaluation(Recorder recorder, const Slice& slice, const Tracks& tracks) {
  const Planner::Scope scope(planner_);
  recorder.emit(op::Clear{evaluation_loss});
  Ends ends(recorder, spec_.request, parameters, slice.windows, slice.tokens, false);
  Stack stack(recorder, spec_, parameters, tracks, {ends.x(), spec_.request.seq_len, false, spike_counts});
  ends.add_loss(ends.read_out(), 1, evaluation_loss);
  if (recorder.keeps()) spike_layers = std::move(stack.spike_layers());
}

// Nothing is released here: the raster reads every layer's spikes afterwards.
void Plan::record_generation() {
  tokens = planner_.take(Use::tokens, 1, 3, DType::i32);
  logits = planner_.take(Use::working, 1, spec_.vocab_size);
  std::vector<BlockMemory> memories;
  Recorder restart = record(Task::restart);
  for (int64_t number = 0; number < spec_.request.num_blocks; ++number) {
    const BlockMemory& memory = memories.emplace_back(Block::take_memory(spec_, planner_));
    for (const Tensor& carried : {memory.attention_carry, memory.feed_carry, memory.trace}) {
      if (carried) restart.emit(op::Clear{carried});
    }
  }
  Recorder feed = record(Task::feed);
  Ends ends(feed, spec_.request, parameters, {tokens.view(0, 1, 2)}, 1, false);
  Pass pass(feed, spec_.request, {.x = ends.x(), .position = tokens.view(2, 1, 1)});
  for (int64_t number = 0; number < spec_.request.num_blocks; ++number) {
    pass.enter_block(number);
    const Block block(pass, parameters.block(number), memories[number]);
  }
  const Tensor hidden = ends.read_out();
  record(Task::logits).emit(op::Logits{hidden, parameters.head_operand, parameters.head_bias, logits});
  spike_layers = std::move(pass.spike_layers());
}

Footprint Plan::footprint() const {
  const Planner::Level& peak = planner_.peak();
  Footprint result{.planned_mb = to_mb(peak.total), .parameters = parameters.count};
  Bytes optimizer = 0;
  for (size_t use = 0; use < kUses; ++use) {
    if (static_cast<Use>(use) <= Use::copies) optimizer += peak.by_use[use];
    if (peak.by_use[use] > 0) result.breakdown.push_back({to_string(static_cast<Use>(use)), to_mb(peak.by_use[use])});
  }
  result.optimizer_mb = to_mb(optimizer);
  result.activation_mb = to_mb(peak.total - optimizer);
  return result;
}

Footprint footprint(const Spec& spec) { return Plan(spec, Plan::Keep::sizes).footprint(); }

}  // namespace spikefit
