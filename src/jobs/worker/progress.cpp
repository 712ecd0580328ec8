#include "jobs/worker/progress.h"

#include <algorithm>

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;

// Firing rates are stored for one step in every step / kDenseSteps, which is each of the first 2,000.
constexpr int64_t kDenseSteps = 1000;

std::atomic<bool> checkpoint_requested = false;

}  // namespace

void request_checkpoint() noexcept { checkpoint_requested = true; }
bool take_checkpoint_request() noexcept { return checkpoint_requested.exchange(false); }

void Progress::measure_memory(const Engine& engine) {
  const double mb = engine.measured_mb();
  measured_ = Clock::now();
  writer_.change([&](Job& job) { job.peak_memory_mb = std::max(mb, job.peak_memory_mb.value_or(0)); });
}

void Progress::on_allocated(const Engine& engine) {
  // A card's kernels load during the first step, so its free memory is not final until then.
  if (engine.spec().request.device == Device::cpu) device_lock_ = Descriptor();
  since_ = Clock::now();
  measure_memory(engine);
  writer_.change([](Job& job) { job.phase = "tokenizing"; });
}

// Tokenizing can take minutes, which other launches should not have to wait for. The memory that the first step still
// takes is small, and the reserve covers it.
void Progress::on_tokenizing() {
  if (Clock::now() - since_ > 10s) device_lock_ = Descriptor();
}

void Progress::on_start(int64_t step, int64_t steps) {
  first_step_ = step + 1;
  writer_.add([job_id = writer_.record().job.job_id, step](Database& store) { drop_metrics(store, job_id, step); });
  writer_.change([&](Job& job) {
    job.state = JobState::running;
    if (job.step != step) job.train_loss = job.validation_loss = std::nullopt;
    job.step = step;
    job.steps = steps;
  });
  since_ = Clock::now();
}

void Progress::on_step(const StepReport& report, const Engine& engine) {
  device_lock_ = Descriptor();
  const bool first = report.step == first_step_;
  Metric metric{report};
  std::vector<std::string> names;
  if (first || report.step == report.steps || report.step % std::max<int64_t>(1, report.step / kDenseSteps) == 0) {
    for (const Activity::Layer& layer : engine.activity().layers) {
      metric.firing_rates.push_back(static_cast<float>(layer.firing_rate));
      if (first) names.push_back(layer.name);
    }
  }
  const Clock::time_point now = Clock::now();
  if (first || now - measured_ > 2s) measure_memory(engine);

  steps_taken_ = report.step - first_step_ + 1;
  stepping_seconds_ = std::chrono::duration<double>(now - since_).count();
  const double seconds_per_step = stepping_seconds_ / static_cast<double>(steps_taken_);
  if (first)
    writer_.add(
        [job_id = writer_.record().job.job_id, names](Database& store) { set_layer_names(store, job_id, names); });
  writer_.add(std::move(metric));
  writer_.change([&](Job& job) {
    job.step = report.step;
    job.train_loss = report.train_loss;
    if (report.validation_loss) job.validation_loss = report.validation_loss;
    job.tokens_per_second = report.tokens_per_second;
    job.seconds_left = seconds_per_step * static_cast<double>(report.steps - report.step);
    if (report.step == report.steps) job.phase = "saving";
  });
}

// The steps before a checkpoint are never run again, so their metrics must not be lost with the worker.
void Progress::before_checkpoint() { writer_.try_flush(); }

void Progress::on_checkpoint(int64_t step) {
  writer_.change([&](Job& job) { job.checkpoint_step = step; });
}

}  // namespace spikefit::jobs
