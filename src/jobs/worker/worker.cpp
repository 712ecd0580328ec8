#include "jobs/worker/worker.h"

#include "base/error.h"
#include "base/limits.h"
#include "jobs/home.h"
#include "jobs/launch/admission.h"
#include "jobs/launch/destination.h"
#include "jobs/store/models.h"
#include "jobs/store/speeds.h"
#include "jobs/store/store.h"
#include "jobs/worker/progress.h"
#include "text/datasets/round_trip.h"
#include "text/datasets/stored_text.h"
#include "text/datasets/token_file.h"
#include "train/best_weights.h"
#include "train/schedule.h"
#include "train/stopwatch.h"

namespace spikefit::jobs {
namespace {

// Ends the job as cancelled. It is also how a stop interrupts tokenizing.
struct Stopped {};

struct Inputs {
  text::Tokenizer tokenizer;
  double unknown_share = 0;  // Of the training tokens.
  double bytes_per_token = 1;
};

// Gives the run its base model, its tokenizer's files and its tokens.
Inputs load_inputs(const Record& record, Progress& progress, TrainingRun& run) {
  const Request& request = record.job.request;
  text::Tokenizer tokenizer;
  if (request.base_model_id) {
    run.base_model.emplace(record.base_model ? model_folder(*record.base_model) : base_folder(record.job.job_id));
    tokenizer = tokenizer_of(*run.base_model);
  } else {
    tokenizer = text::Tokenizer::pinned(home_path(), record.tokenizer_digest);
  }
  const auto tokens_of = [&](const std::string& dataset_id) {
    return text::prepare_tokens(home_path(), text::find_dataset(home_path(), dataset_id), tokenizer, [&](double) {
      progress.on_tokenizing();
      if (progress.should_stop()) throw Stopped();
    });
  };
  const text::TokenFile training = tokens_of(record.dataset_id);
  run.tokens = training.view;
  if (request.validation_dataset) run.validation = tokens_of(*request.validation_dataset).view;
  for (const fs::path& file : tokenizer.files()) run.attachments[file.filename()] = read_file(file, kMaxTokenizerBytes);
  return {tokenizer, training.unknown_share(),
          static_cast<double>(training.text_bytes) / static_cast<double>(training.view.count)};
}

// The final validation's loss for each byte of its text, if its tokens give that text back.
std::optional<double> bits_per_byte(const Record& record, const TrainingRun& run, const text::Tokenizer& tokenizer,
                                    double loss) {
  const Request& request = record.job.request;
  const Schedule schedule(request, run.tokens.count,
                          run.validation ? std::optional(run.validation->count) : std::nullopt);
  const int64_t first = 1 + (run.validation ? 0 : schedule.training_tokens());
  const int64_t count = schedule.final_windows() * request.seq_len;
  if (tokenizer.is_byte()) return text::bits_per_byte(loss, count, count);
  const text::Dataset dataset = text::find_dataset(home_path(), request.validation_dataset.value_or(record.dataset_id));
  const auto bytes = text::bytes_given_back(text::open_stored_text(home_path(), dataset), tokenizer,
                                            run.validation.value_or(run.tokens), first, count);
  return text::bits_per_byte(loss, count, bytes);
}

// Leaves the run's speed in the home, for forecasts.
void keep_speed(const Record& record, const Inputs& inputs, const TrainingOutcome& outcome, const Progress& progress,
                double overhead_seconds) {
  const Request& request = record.job.request;
  Speed speed{.request = request,
              .vocab_size = record.vocab_size,
              .threads = record.threads,
              .ranks = record.ranks,
              .step_seconds = static_cast<double>(request.batch_size * request.seq_len) / outcome.tokens_per_second,
              .steps = progress.steps_taken(),
              .overhead_seconds = overhead_seconds,
              .bytes_per_token = inputs.bytes_per_token};
  const std::optional<std::string> kind = device_kind(speed.spec(), record.job.capacity.gpu_name);
  if (!kind) return;
  speed.device_kind = *kind;
  add_speed(speed, record.job.job_id);
}

// Returns whether the run reached its last step. The memory is free again on return, before the job shows as ended.
bool train_model(JobWriter& writer, Progress& progress, const fs::path& model, Trainer& trainer) {
  const Record& record = writer.record();
  const Stopwatch whole;
  std::unique_ptr<Engine> engine = trainer.allocate({.request = record.job.request,
                                                     .vocab_size = record.vocab_size,
                                                     .threads = static_cast<int>(record.threads),
                                                     .ranks = static_cast<int>(record.ranks)});
  progress.on_allocated(*engine);
  TrainingRun run{.checkpoints = checkpoints_folder(record.job.job_id), .model = model};
  const Stopwatch loading;
  const Inputs inputs = load_inputs(record, progress, run);
  const double tokenizing_seconds = loading.seconds();
  writer.change([&](Job& job) {
    job.phase = "training";
    job.unknown_token_share = inputs.unknown_share;
  });
  make_folder(models_folder());

  const TrainingOutcome outcome = trainer.train(*engine, run, progress);
  progress.measure_memory(*engine);
  if (outcome.tokens_per_second > 0) {
    writer.change([&](Job& job) { job.tokens_per_second = outcome.tokens_per_second; });
    keep_speed(record, inputs, outcome, progress, whole.seconds() - tokenizing_seconds - progress.stepping_seconds());
  }
  if (outcome.completed && outcome.validation_loss) {
    engine.reset();  // The tokenizer needs memory that the plan did not count.
    const auto bits = bits_per_byte(record, run, inputs.tokenizer, *outcome.validation_loss);
    writer.change([&](Job& job) { job.bits_per_byte = bits; });
  }
  return outcome.completed;
}

// Lists the models that the run has saved: of its last weights if it completed, and of its best ones.
void publish_models(JobWriter& writer, const fs::path& last_folder) {
  const auto summary = [](const fs::path& folder) {
    static_cast<void>(ModelFolder(folder));  // A damaged one fails here, and names its file.
    return summary_from_folder(folder.filename());
  };
  std::optional<ModelSummary> last;
  if (fs::exists(last_folder)) last = summary(last_folder);
  std::optional<ModelSummary> best = last;
  std::vector<fs::path> superseded = best_models(last_folder);
  if (!superseded.empty()) {
    const ModelSummary newest = summary(superseded.back());
    if (!last || newest.validation_loss < last->validation_loss) {
      best = newest;
      superseded.pop_back();
    }
  }
  if (!best) return;

  writer.flush([&](Database& store) {
    register_model(store, *best);
    if (last) register_model(store, *last);
    std::erase_if(superseded,
                  [&](const fs::path& folder) { return job_needing(store, folder.filename()).has_value(); });
    for (const fs::path& folder : superseded) unregister_model(store, folder.filename());
  });
  for (const fs::path& folder : superseded) remove_tree(folder);
  writer.change([&](Job& job) {
    job.best_model_id = best->model_id;
    job.best_validation_loss = best->validation_loss;
    job.best_step = best->steps;
    if (!last) return;
    job.model_id = last->model_id;
    job.steps = job.step = last->steps;
    job.train_loss = last->train_loss;
    job.validation_loss = last->validation_loss;
  });
}

}  // namespace

void run_worker(const std::string& job_id, Descriptor device_lock, const std::atomic<bool>& stop, Trainer& trainer) {
  JobWriter writer(job_id);
  const fs::path model = model_folder(model_id_of(job_id));
  JobState state = JobState::completed;
  std::optional<Job::Failure> error;
  const auto attempt = [&](const std::function<void()>& work) {
    try {
      work();
    } catch (const Stopped&) {
      state = JobState::cancelled;
      if (writer.faulted()) error = writer.fault();
    } catch (const std::exception& failure) {
      if (!error) error = failure_of(failure);
    }
  };
  attempt([&] {
    Progress progress(writer, std::move(device_lock), stop);
    // An earlier worker may have got as far as saving the model.
    if (!fs::exists(model) && !train_model(writer, progress, model, trainer)) throw Stopped();
  });
  // The models are listed first, so that they are not lost if `--out` cannot be written.
  attempt([&] { publish_models(writer, model); });
  const std::optional<std::string>& out = writer.record().job.out;
  if (out && state == JobState::completed && !error) attempt([&] { export_model(ModelFolder(model), *out); });
  writer.finish(error ? JobState::failed : state, error);
}

}  // namespace spikefit::jobs
