#include "model/plan/plan.h"

#include "backend/constants.h"
#include "backend/dropout.h"
#include "base/error.h"
#include "model/coding.h"
#include "model/outer_layers.h"
#include "model/plan/slices.h"

namespace spikefit {
namespace {

double to_mb(Bytes bytes) { return static_cast<double>(bytes) / (1 << 20); }

}  // namespace

Plan::Plan(const Spec& spec, Keep keep)
    : spec_(spec),
      keep_(keep),
      track_count_(tracks_of(spec)),
      layout_(layout_of(spec, spec.threads)),
      track_layout_(layout_of(spec, track_count_ > 1 ? 1 : spec.threads)),
      parameters(spec, *layout_, planner_) {
  workspace = planner_.take_bytes(Use::workspace, layout_->workspace_bytes());
  control = planner_.take_bytes(Use::working, sizeof(StepControl));
  spec.purpose == Purpose::generation ? record_generation() : record_batches();
  record_weights();
}

Recorder Plan::record(Task task, int64_t repeats) {
  return {*layout_, planner_, keep_ == Keep::programs ? &program(task).emplace_back(repeats) : nullptr};
}

// Records the programs that change the weights or their copies.
void Plan::record_weights() {
  const auto convert_linears = [&](Recorder& recorder) {
    for (const Linear& linear : parameters.linears) {
      if (linear.index && (linear.matrix.operand || linear.matrix.packed)) recorder.expand(linear, linear.matrix);
      if (!linear.index) recorder.convert(linear, linear.weights, linear.matrix);
    }
  };
  Recorder refresh = record(Task::refresh);
  if (parameters.narrowed) refresh.emit(op::Narrow{parameters.narrowed, parameters.narrow(parameters.narrowed)});
  convert_linears(refresh);
  if (spec_.purpose != Purpose::training) return;

  Recorder update = record(Task::update);
  const Tensor trained = parameters.run(Role{}, static_cast<Role>(kTrainedRoles - 1));
  update.emit(op::GradientNorm{parameters.gradient(trained), parameters.gradient(parameters.loss),
                               static_cast<float>(spec_.request.grad_clip), control});
  parameters.optimizer.record({update, spec_.request, parameters, control,
                               [&](const RecordMatrix& each) { spread_matrices(update, parameters, tracks_, each); }});
  convert_linears(update);
}

void Plan::record_batches() {
  const int64_t tracks = track_count_;
  const bool training = spec_.purpose == Purpose::training;
  const Slices slices(spec_, parameters.block, *track_layout_, tracks);
  const int64_t seq_len = spec_.request.seq_len, windows = slices.windows;
  tracks_ = Stack::plan_tracks(spec_, parameters, planner_, tracks, *track_layout_, slices.track_tokens);
  tokens = planner_.take(Use::tokens, slices.batch, seq_len + 1, DType::i32);
  spike_counts = planner_.take(Use::working, spec_.request.num_blocks * kMaxSpikeLayersPerBlock, 1, DType::i64);
  if (training && spec_.request.dropout > 0) dropout_step = planner_.take_bytes(Use::working, sizeof(DropoutStep));
  evaluation_loss = planner_.take(Use::working, 1, 1);
  evaluation_windows = windows;
  if (!training) {
    track_tokens_ = slices.track_tokens;
    token_losses = planner_.take(Use::working, tracks * track_tokens_, 1);
    scored_tokens_ = planner_.take(Use::tokens, token_losses.rows, 2, DType::i32);  // The shortest windows need most.
  }
  const auto slice = [&](int64_t first, int64_t count) {
    return Slice{{tokens.slice(first, count)}, count * seq_len, first};
  };

  // The plan's size comes from the largest slice that these sizes allow, recorded without keeping its operations.
  const Recorder measuring(*layout_, planner_, nullptr);
  const Slice largest{slice(0, windows).windows, tracks * slices.track_tokens, 0};
  training ? record_gradient(measuring, largest, true) : record_evaluation(measuring, largest, tracks_);
  if (tracks > 1) record_evaluation(measuring, slice(0, 1), {});
  if (keep_ == Keep::sizes) return;

  if (training) {
    // The last slice is recorded apart where it is shorter, or where tracks merge their gradients in it.
    const int64_t last = tracks > 1 ? (slices.batch - 1) % windows + 1 : slices.batch % windows;
    const int64_t earlier = (slices.batch - last) / windows;
    if (earlier > 0) record_gradient(record(Task::gradient, earlier), slice(0, windows), last == 0);
    if (last > 0) record_gradient(record(Task::gradient), slice(slices.batch - last, last), true);
  }
  // A program costs memory outside the plan, for its products' code, so one that cannot be called is left out.
  if (training && spec_.request.validation_fraction == 0 && !spec_.request.validation_dataset) return;
  record_evaluation(record(Task::evaluate), slice(0, windows), tracks_);
  if (windows > 1) record_evaluation(record(Task::evaluate_one), slice(0, 1), {});
}

void Plan::record_gradient(Recorder recorder, const Slice& slice, bool last) {
  const Request& request = spec_.request;
  // Hands over a part of the gradient once it is final, so that ranks sum it while the backward pass goes on.
  const auto ready = [&](const Tensor& weights) {
    if (last) recorder.emit(op::Ready{parameters.gradient(weights)});
  };
  const Planner::Scope scope(planner_);
  OuterLayers outer(recorder, request, parameters, slice.windows, slice.tokens, true);
  Stack stack(recorder, spec_, parameters, tracks_,
              {.x = outer.x(),
               .seq_len = request.seq_len,
               .learns = true,
               .spike_counts = spike_counts,
               .dropout_step = dropout_step,
               .first_window = slice.first_window,
               .windows_per_repeat = slice.windows.tokens.rows});
  if (recorder.keeps()) list_layers(stack.layers());
  const auto batch_tokens = static_cast<float>(request.batch_size * request.seq_len);
  const op::Stream stream = outer.add_loss(outer.read_out(), 1 / batch_tokens, parameters.gradient(parameters.loss));
  ready(parameters.run(Role::head_matrix));
  for (int64_t number = request.num_blocks - 1; number >= 0; --number) {
    stack.backward(number, stream);
    if (last) stack.merge_weights(number);
    ready(parameters.block_matrices(number));
  }
  if (last) stack.merge_biases();
  outer.embed_backward();
  ready(parameters.run(Role::embedding));
  ready(parameters.run(Role::head_bias, Role::loss));
}

void Plan::record_evaluation(Recorder recorder, const Slice& slice, const Tracks& tracks, const Tensor& losses) {
  const Planner::Scope scope(planner_);
  recorder.emit(op::Clear{evaluation_loss});
  OuterLayers outer(recorder, spec_.request, parameters, slice.windows, slice.tokens, false);
  Stack stack(recorder, spec_, parameters, tracks, {outer.x(), slice.windows.seq_len(), false, spike_counts});
  outer.add_loss(outer.read_out(), 1, evaluation_loss, losses);
  if (recorder.keeps()) list_layers(stack.layers());
}

Program Plan::record_token_losses(int64_t count, int64_t length) {
  if (length < 1 || length > spec_.request.seq_len || count < 1 || count > windows_at_once(length)) {
    throw Error(ErrorKind::internal, "This engine was not planned for these windows.");
  }
  const Bytes allocated = bytes();
  Program program(1);
  record_evaluation({*layout_, planner_, &program.front()}, {{scored_windows(count, length)}, count * length, 0},
                    count > 1 ? tracks_ : Tracks(), token_losses.slice(0, count * length));
  if (bytes() > allocated) throw Error(ErrorKind::internal, "Shorter windows need more memory than the plan has.");
  return program;
}

void Plan::list_layers(const Layers& layers) {
  spike_layers = layers.spike_layers();
  counted_parts = layers.counted_parts();
}

// Nothing is released here: the raster reads every layer's spikes afterwards.
void Plan::record_generation() {
  tokens = planner_.take(Use::tokens, 1, 3, DType::i32);
  logits = planner_.take(Use::working, 1, spec_.vocab_size);
  std::vector<Tensor> state;
  Recorder restart = record(Task::restart);
  for (int64_t number = 0; number < spec_.request.num_blocks; ++number) {
    for (const StateDeclaration& declared : parameters.block.state) {
      state.push_back(
          planner_.take(Use::saved, declared.tokens * rows_per_token(spec_.request), declared.channels,
                        declared.holds_spikes ? output_type(spec_.request, layout_->formats()) : DType::f32));
      restart.emit(op::Clear{state.back()});
    }
  }
  Recorder feed = record(Task::feed);
  OuterLayers outer(feed, spec_.request, parameters, {tokens.view(0, 1, 2)}, 1, false);
  Layers layers(feed, spec_.request, parameters, {.x = outer.x(), .position = tokens.view(2, 1, 1), .state = state});
  for (int64_t number = 0; number < spec_.request.num_blocks; ++number) layers.record_block(number);
  const Tensor hidden = outer.read_out();
  record(Task::logits).emit(op::Logits{hidden, parameters.operand(parameters.head), parameters.head_bias, logits});
  list_layers(layers);
}

Footprint Plan::footprint() const {
  const Planner::Level& peak = planner_.peak();
  Footprint result{.planned_mb = to_mb(peak.total), .parameters = parameters.count};
  for (const Parameter& parameter : parameters.declared) {
    result.weight_bytes += parameter.weights.bytes();
    for (size_t state = 0; state < parameters.optimizer.state.size(); ++state) {
      result.optimizer_state_bytes += parameters.in(optimizer_slot(state), parameter.role, parameter.weights).bytes();
    }
  }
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
