#include "jobs/worker/worker.h"

#include "base/error.h"
#include "jobs/home.h"
#include "jobs/launch/admission.h"
#include "jobs/launch/destination.h"
#include "jobs/store/models.h"
#include "jobs/worker/progress.h"
#include "text/datasets/token_file.h"

namespace spikefit::jobs {
namespace {

constexpr size_t kMaxTokenizerBytes = size_t{1} << 30;

// Leaves the tokenizer, which has no checkpoint to save.
struct Stopped {};

// Gives the run its base model, its tokenizer's files and its tokens. These last as long as the result.
text::TokenFile load_inputs(const Record& record, Progress& progress, TrainingRun& run) {
  text::Tokenizer tokenizer;
  if (record.job.request.base_model_id) {
    run.base_model.emplace(record.base_model ? model_folder(*record.base_model) : base_folder(record.job.job_id));
    tokenizer = tokenizer_of(*run.base_model);
  } else {
    tokenizer = text::Tokenizer::pinned(home_path(), record.tokenizer_digest);
  }
  const text::Dataset dataset = text::find_dataset(home_path(), record.dataset_id);
  text::TokenFile tokens = text::prepare_tokens(home_path(), dataset, tokenizer, [&](double) {
    progress.on_tokenizing();
    if (progress.should_stop()) throw Stopped();
  });
  for (const fs::path& file : tokenizer.files()) run.attachments[file.filename()] = read_file(file, kMaxTokenizerBytes);
  run.tokens = tokens.view;
  return tokens;
}

// Whether it got to the end. The memory is free again on return, before the job shows as ended.
bool train_model(Recorder& recorder, Progress& progress, const fs::path& model, Trainer& trainer) {
  const Record& record = recorder.record();
  const std::unique_ptr<Engine> engine = trainer.allocate({.request = record.job.request,
                                                           .vocab_size = record.vocab_size,
                                                           .threads = static_cast<int>(record.threads),
                                                           .ranks = static_cast<int>(record.ranks)});
  progress.on_allocated(*engine);
  TrainingRun run{.checkpoints = checkpoints_folder(record.job.job_id), .model = model};
  const text::TokenFile tokens = load_inputs(record, progress, run);
  recorder.change([&](Job& job) {
    job.phase = "training";
    job.unknown_token_share = tokens.unknown_share();
  });
  make_folder(models_folder());

  const TrainingOutcome outcome = trainer.train(*engine, run, progress);
  progress.measure_memory(*engine);
  if (outcome.tokens_per_second > 0) {
    recorder.change([&](Job& job) { job.tokens_per_second = outcome.tokens_per_second; });
  }
  return outcome.completed;
}

// The model is listed first, so that it is not lost if `--out` cannot be written.
void publish(Recorder& recorder, const std::string& model_id) {
  const ModelFolder model(model_folder(model_id));
  recorder.flush([&](Database& store) { register_model(store, recorder.record(), model); });
  recorder.change([&](Job& job) {
    job.model_id = model_id;
    job.steps = job.step = model.config().step;
    job.train_loss = model.config().train_loss;
    job.validation_loss = model.config().validation_loss;
  });
  if (const auto& out = recorder.record().job.out) export_model(model, *out);
}

}  // namespace

void run_worker(const std::string& job_id, Descriptor device_lock, const std::atomic<bool>& stop, Trainer& trainer) {
  Recorder recorder(job_id);
  const std::string model_id = model_id_of(job_id);
  try {
    Progress progress(recorder, std::move(device_lock), stop);
    // An earlier worker may have got as far as saving the model.
    if (!fs::exists(model_folder(model_id)) && !train_model(recorder, progress, model_folder(model_id), trainer)) {
      throw Stopped();
    }
    publish(recorder, model_id);
  } catch (const Stopped&) {
    return recorder.faulted() ? recorder.finish(JobState::failed, recorder.fault())
                              : recorder.finish(JobState::cancelled, {});
  } catch (const std::exception& error) {
    return recorder.finish(JobState::failed, failure_of(error));
  }
  recorder.finish(JobState::completed, {});
}

}  // namespace spikefit::jobs
