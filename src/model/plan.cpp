#include "model/plan.h"

#include "backend/constants.h"

namespace spikefit {
namespace {

double to_mb(Bytes bytes) { return static_cast<double>(bytes) / (1 << 20); }

std::unique_ptr<Layout> layout_of(const Spec& spec) {
  const Precision precision = spec.request.precision;
  return spec.request.device == Device::cuda ? cuda_layout(precision) : cpu_layout(precision, spec.threads);
}

}  // namespace

Plan::Plan(const Spec& spec, Keep keep)
    : spec_(spec), keep_(keep), layout_(layout_of(spec)), parameters(spec, *layout_, planner_) {
  workspace = planner_.take_bytes(Use::workspace, layout_->workspace_bytes());
  control = planner_.take_bytes(Use::working, sizeof(StepControl));
  spec.purpose == Purpose::generation ? record_generation() : record_batches();
  record_weights();
}

Recorder Plan::record(Task task, int64_t repeats) {
  return {*layout_, planner_, keep_ == Keep::programs ? &program(task).emplace_back(repeats) : nullptr};
}

void Plan::record_weights() {
  const auto copy_layers = [&](Recorder& recorder) {
    for (const Layer& layer : parameters.layers) {
      if (layer.index && (layer.matrix.operand || layer.matrix.packed)) recorder.expand(layer, layer.matrix);
      if (!layer.index && layer.matrix.packed) recorder.emit(op::Pack{layer.weights, layer.matrix.packed});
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

void Plan::record_batches() {
  const Request& request = spec_.request;
  const bool training = spec_.purpose == Purpose::training;
  const int64_t seq_len = request.seq_len, batch = request.batch_size / spec_.ranks;
  tokens = planner_.take(Use::tokens, batch, seq_len + 1, DType::i32);
  spike_counts = planner_.take(Use::working, request.num_blocks * kMaxSpikeLayersPerBlock, 1, DType::i64);
  evaluation_loss = planner_.take(Use::working, 1, 1);

  const int64_t micro_batch = std::min(batch, request.micro_batch_size.value_or(batch));
  // A sparse model's slices are longer, since each expands every matrix again.
  const int64_t stretch = request.architecture == Architecture::sparse_event_memory ? 3 : 1;
  const int64_t room =
      std::min(micro_batch * seq_len, std::max(seq_len, stretch * layout_->slice_tokens(request.d_model)));
  const int64_t windows = divide_up(batch, divide_up(batch, room / seq_len));  // As even as slices can be.
  const auto slice = [&](int64_t first, int64_t count, bool learns) {
    return Pass::Setup{{tokens.slice(first, count)}, count * seq_len, learns, spike_counts};
  };

  // Whole windows can fill less of the room as a size grows, so the plan is sized for all of it.
  if (windows * seq_len < room) {
    Pass::Setup full = slice(0, windows, training);
    full.tokens = room;
    const Recorder unkept(*layout_, planner_, nullptr);
    training ? record_gradient(unkept, full, false) : record_evaluation(unkept, full);
  }
  if (training) {
    const int64_t left_over = batch % windows;
    record_gradient(record(Task::gradient, batch / windows), slice(0, windows, true), left_over == 0);
    if (left_over > 0) record_gradient(record(Task::gradient), slice(batch - left_over, left_over, true), true);
  }
  evaluation_windows = windows;
  record_evaluation(record(Task::evaluate), slice(0, windows, false));
  if (windows > 1) record_evaluation(record(Task::evaluate_one), slice(0, 1, false));
}

void Plan::record_gradient(Recorder recorder, const Pass::Setup& setup, bool last) {
  const auto ready = [&](const Tensor& first, const Tensor& end) {
    if (last) recorder.emit(op::Ready{parameters.gradient(span_of(first, end))});
  };
  const Planner::Scope scope(planner_);
  Pass pass(recorder, spec_, parameters, setup);
  std::vector<Block> blocks;
  blocks.reserve(spec_.request.num_blocks);
  for (int64_t number = 0; number < spec_.request.num_blocks; ++number) {
    blocks.emplace_back(pass, parameters.block(number), BlockMemory{});
  }
  const auto batch_tokens = static_cast<float>(spec_.request.batch_size * spec_.request.seq_len);
  pass.add_loss(pass.read_out(), 1 / batch_tokens, parameters.gradient(parameters.loss));
  ready(parameters.head, parameters.head);
  for (int64_t number = spec_.request.num_blocks - 1; number >= 0; --number) {
    blocks[number].backward(pass);
    ready(parameters.block(number).front().weights, parameters.block(number).back().weights);
  }
  pass.embed_backward();
  ready(parameters.embedding, parameters.embedding);
  ready(parameters.head_bias, parameters.loss);
}

void Plan::record_evaluation(Recorder recorder, const Pass::Setup& setup) {
  const Planner::Scope scope(planner_);
  recorder.emit(op::Clear{evaluation_loss});
  Pass pass(recorder, spec_, parameters, setup);
  for (int64_t number = 0; number < spec_.request.num_blocks; ++number) {
    const Planner::Scope block_scope(planner_);
    pass.enter_block(number);
    const Block block(pass, parameters.block(number), {});
  }
  pass.add_loss(pass.read_out(), 1, evaluation_loss);
  spike_layers = std::move(pass.spike_layers());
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
  Pass pass(feed, spec_, parameters,
            {.windows = {tokens.view(0, 1, 2)}, .tokens = 1, .position = tokens.view(2, 1, 1)});
  for (int64_t number = 0; number < spec_.request.num_blocks; ++number) {
    pass.enter_block(number);
    const Block block(pass, parameters.block(number), memories[number]);
  }
  const Tensor hidden = pass.read_out();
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
