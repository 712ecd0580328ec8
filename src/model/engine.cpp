#include "model/engine.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "backend/constants.h"
#include "backend/dropout.h"
#include "base/error.h"
#include "base/random.h"
#include "model/activity.h"
#include "model/plan/plan.h"
#include "model/stored.h"

namespace spikefit {
namespace {

Region region_of(const Tensor& tensor) { return {tensor.offset, tensor.bytes()}; }

// Whether a neuron fires at this time step, given its layer's spikes for one token.
bool fires(const Tensor& spikes, std::span<const uint8_t> bytes, int64_t time_steps, int64_t step, int64_t column) {
  if (spikes.type == DType::bit) return (bytes[step * spikes.row_bytes() + column / 8] >> (column % 8) & 1) != 0;
  float stored = bytes[column];
  if (spikes.type == DType::f32) std::memcpy(&stored, &bytes[4 * column], 4);
  // The potential starts at 1/2 and gains count / time_steps in each step. It fires as it passes each whole number.
  const auto fired_before = [&](int64_t end) {
    return (2 * end * std::lround(stored) + time_steps) / (2 * time_steps);
  };
  return fired_before(step + 1) > fired_before(step);
}

std::unique_ptr<Backend> open_backend(const Spec& spec, const Plan& plan) {
  if (plan.bytes() > Bytes{1} << 60) {
    fail(ErrorKind::out_of_memory, "plan_too_large", "No machine has the {mb:.3g} MiB that this run needs.",
         plan.footprint().planned_mb);
  }
  const BackendSetup setup{static_cast<int64_t>(plan.bytes()), plan.workspace, spec.request.precision, spec.threads,
                           spec.gpu_ordinal};
  return spec.request.device == Device::cuda ? open_cuda_backend(setup) : open_cpu_backend(setup);
}

}  // namespace

struct Engine::State {
  explicit State(const Spec& given)
      : spec(given),
        plan(spec, Plan::Keep::programs),
        footprint(plan.footprint()),
        backend(open_backend(spec, plan)),
        no_spikes(plan.spike_counts.rows) {
    for (const Parameter& parameter : plan.parameters.declared) tensors.push_back(describe(parameter, plan.parameters));
    for (size_t task = 0; task < kTasks; ++task) {
      Program& program = plan.program(static_cast<Task>(task));
      programs[task] = program.empty() ? -1 : backend->prepare(std::move(program));
    }
    constexpr int64_t kStagedTokens = int64_t{1} << 18;
    const int64_t size = plan.tokens.columns;
    staged.resize(std::clamp<int64_t>(kStagedTokens / size, 1, plan.tokens.rows) * size);
    logits.resize(plan.logits.size());
  }

  void run(Task task, const ReadyCallback& ready = {}) { run_program(programs[static_cast<size_t>(task)], ready); }

  void run_program(int program, const ReadyCallback& ready = {}) {
    if (program < 0) throw Error(ErrorKind::internal, "This engine was planned for another purpose.");
    if (std::exchange(stale, false)) backend->run(programs[static_cast<size_t>(Task::refresh)]);
    backend->run(program, ready);
  }

  const Parameter& parameter(size_t tensor) const { return plan.parameters.declared.at(tensor); }

  Tensor place(size_t tensor, Slot slot) const {
    const Tensor found = plan.parameters.in(slot, parameter(tensor).role, parameter(tensor).weights);
    if (!found) throw Error(ErrorKind::internal, tensors[tensor].name + " has no such slot in this engine.");
    return found;
  }

  void check_token(int32_t token) const {
    if (token >= 0 && token < spec.vocab_size) return;
    fail(ErrorKind::damaged, "token_outside_vocabulary",
         "Token {token} is outside the model's vocabulary of {vocab_size}.", token, spec.vocab_size);
  }

  // Puts `count` windows, from the one with index `first`, at the start of the plan's tokens.
  void upload_windows(const WindowSource& windows, int64_t first, int64_t count) {
    const int64_t size = plan.tokens.columns, step = std::ssize(staged) / size;
    for (int64_t done = 0; done < count; done += step) {
      const int64_t rows = std::min(step, count - done);
      for (int64_t row = 0; row < rows; ++row) windows(first + done + row, std::span(staged).subspan(row * size, size));
      for (const int32_t token : std::span(staged).first(rows * size)) check_token(token);
      backend->upload(region_of(plan.tokens.slice(done, rows)), staged.data());
    }
  }

  void start_counting(int64_t windows, int64_t length) {
    backend->upload(region_of(plan.spike_counts), no_spikes.data());
    counted_windows = windows;
    counted_length = length;
  }

  template <typename T>
  std::vector<T> download(const Tensor& tensor) const {
    std::vector<T> values(tensor.bytes() / sizeof(T));
    backend->download(region_of(tensor), values.data());
    return values;
  }

  Spec spec;
  Plan plan;
  Footprint footprint;
  std::unique_ptr<Backend> backend;
  std::vector<TensorInfo> tensors;
  std::array<int, kTasks> programs{};
  bool stale = true;  // The weights have changed since their copies were made.
  std::vector<int32_t> staged;
  std::vector<int64_t> no_spikes;
  int64_t counted_windows = 0;
  int64_t counted_length = 0;
  std::map<std::pair<int64_t, int64_t>, int> loss_programs;  // By the number of windows and their length.
  std::vector<float> losses;
  int retries = 0;  // Of the last compute_gradient().
  std::vector<float> logits;
  int32_t position = 0;
};

Engine::Engine(const Spec& spec) : state_(std::make_unique<State>(spec)) {}
Engine::~Engine() = default;

const Spec& Engine::spec() const { return state_->spec; }
const Footprint& Engine::footprint() const { return state_->footprint; }
double Engine::measured_mb() const { return state_->backend->measured_mb(); }
const std::vector<TensorInfo>& Engine::tensors() const { return state_->tensors; }

std::vector<OptimizerSlot> Engine::optimizer_slots() const {
  std::vector<OptimizerSlot> slots;
  for (const OptimizerState& state : state_->plan.parameters.optimizer.state) {
    slots.push_back({std::string(state.name), optimizer_slot(slots.size())});
  }
  return slots;
}

void Engine::read(size_t tensor, Slot slot, int64_t first, int64_t count, void* out) const {
  download_rows(*state_->backend, state_->parameter(tensor), state_->place(tensor, slot), first, count, out);
}

void Engine::write(size_t tensor, Slot slot, int64_t first, int64_t count, const void* in) {
  upload_rows(*state_->backend, state_->parameter(tensor), state_->place(tensor, slot), first, count, in);
  state_->stale = true;
}

void Engine::initialize() {
  for (size_t number = 0; number < tensors().size(); ++number) {
    draw_tensor(*state_->backend, state_->parameter(number), number, spec().request.seed, spec().threads);
  }
  state_->stale = true;
}

void Engine::compute_gradient(const WindowSource& windows, const GradientReady& ready, BatchPlace place) {
  if (state_->plan.dropout_step) {
    const DropoutStep dropout{static_cast<uint32_t>(random_bits(spec().request.seed, kDropoutStream, place.step)),
                              static_cast<uint32_t>(place.first_window)};
    state_->backend->upload(region_of(state_->plan.dropout_step), &dropout);
  }
  state_->start_counting(state_->plan.tokens.rows, spec().request.seq_len);
  state_->upload_windows(windows, 0, state_->plan.tokens.rows);
  state_->retries = 0;
  state_->backend->lower_loss_scale(0);
  state_->run(Task::gradient, ready);
}

bool Engine::retry_gradient(const GradientReady& ready) {
  if (!state_->backend->lower_loss_scale(++state_->retries)) return false;
  state_->start_counting(state_->plan.tokens.rows, spec().request.seq_len);
  state_->run(Task::gradient, ready);
  return true;
}

StepResult Engine::update(int64_t step, double learning_rate) {
  const auto correction = [&](double beta) { return 1 / (1 - std::pow(beta, static_cast<double>(step))); };
  StepControl control{static_cast<float>(learning_rate), static_cast<float>(correction(kFirstBeta)),
                      static_cast<float>(std::sqrt(correction(kSecondBeta)))};
  state_->backend->upload(region_of(state_->plan.control), &control);
  state_->run(Task::update);
  state_->backend->download(region_of(state_->plan.control), &control);
  return {control.loss, control.gradient_norm, control.applied != 0};
}

double Engine::evaluate(int64_t count, const WindowSource& windows) {
  State& state = *state_;
  state.start_counting(count, spec().request.seq_len);
  double sum = 0;
  for (int64_t done = 0; done < count;) {
    const bool whole = count - done >= state.plan.evaluation_windows;
    const int64_t taken = whole ? state.plan.evaluation_windows : 1;
    state.upload_windows(windows, done, taken);
    state.run(whole ? Task::evaluate : Task::evaluate_one);
    float loss = 0;
    state.backend->download(region_of(state.plan.evaluation_loss), &loss);
    sum += loss;
    done += taken;
  }
  return sum;
}

int64_t Engine::windows_at_once(int64_t length) const { return state_->plan.windows_at_once(length); }

std::span<const float> Engine::token_losses(int64_t count, int64_t length, const WindowSource& windows) {
  State& state = *state_;
  const std::pair shape(count, length);
  if (!state.loss_programs.contains(shape)) {
    state.loss_programs.emplace(shape, state.backend->prepare(state.plan.record_token_losses(count, length)));
  }
  std::vector<int32_t> tokens(count * (length + 1));
  for (int64_t row = 0; row < count; ++row) windows(row, std::span(tokens).subspan(row * (length + 1), length + 1));
  for (const int32_t token : tokens) state.check_token(token);
  state.backend->upload(region_of(state.plan.scored_windows(count, length)), tokens.data());
  state.start_counting(count, length);
  state.run_program(state.loss_programs.at(shape));
  state.losses = state.download<float>(state.plan.token_losses.slice(0, count * length));
  return state.losses;
}

Activity Engine::activity() const {
  if (state_->counted_windows == 0) return {};
  return activity_of(spec(), state_->plan, state_->download<int64_t>(state_->plan.spike_counts),
                     state_->counted_windows, state_->counted_length);
}

void Engine::feed(int32_t token) {
  State& state = *state_;
  state.check_token(token);
  if (state.position >= spec().request.seq_len) {
    fail(ErrorKind::too_large, "generation_too_long", "This generation was planned for {tokens} tokens.",
         spec().request.seq_len);
  }
  const std::array<int32_t, 3> input = {token, 0, state.position++};
  state.backend->upload({state.plan.tokens.offset, sizeof input}, input.data());
  state.run(Task::feed);
}

std::span<const float> Engine::next(int32_t token) {
  feed(token);
  state_->run(Task::logits);
  state_->backend->download(region_of(state_->plan.logits), state_->logits.data());
  return state_->logits;
}

std::vector<Raster> Engine::raster() const {
  std::vector<Raster> rasters;
  for (const SpikeLayer& layer : state_->plan.spike_layers) {
    const Tensor& spikes = layer.spikes;
    const auto bytes = state_->download<uint8_t>(spikes);
    const int64_t time_steps = spec().request.time_steps;
    Raster& raster =
        rasters.emplace_back(name_of(layer), spikes.columns, std::vector<uint8_t>(time_steps * spikes.columns));
    for (int64_t at = 0; at < std::ssize(raster.fired); ++at) {
      raster.fired[at] = fires(spikes, bytes, time_steps, at / spikes.columns, at % spikes.columns) ? 1 : 0;
    }
  }
  return rasters;
}

void Engine::restart() {
  state_->run(Task::restart);
  state_->position = 0;
}

}  // namespace spikefit
