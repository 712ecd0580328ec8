#include "base/error.h"
#include "jobs/home.h"
#include "jobs/launch/destination.h"
#include "jobs/launch/disk_space.h"
#include "jobs/launch/launch.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"
#include "request/request.h"
#include "text/datasets/token_file.h"
#include "text/tokenizers/tokenizer_cache.h"
#include "train/schedule.h"

namespace spikefit::jobs {
namespace {

std::optional<text::Dataset> find_if_stored(const std::string& id) {
  try {
    return text::find_dataset(home_path(), id);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
    return {};
  }
}

text::Dataset base_dataset(const std::string& field, const std::string& id) {
  if (auto dataset = find_if_stored(id)) return *std::move(dataset);
  fail_field(field, "base_text_gone",
             "The base model's text, the dataset {id}, is no longer stored. Give files, or a dataset's id as {field}.",
             id, field);
}

// A text's own validation split gives way to other validation text, and to a validation_fraction that was asked for.
bool wants_validation_split(const Request& request, const TrainOptions& options, const std::optional<Request>& base) {
  return options.validation.paths.empty() && !request.validation_dataset &&
         request.validation_fraction == base.value_or(Request()).validation_fraction;
}

// The files, else the request's dataset, else the base model's, else the sample.
text::Dataset training_text(const Request& request, const TrainOptions& options, const std::optional<Request>& base) {
  const Text& text = options.text;
  if (!text.paths.empty()) {
    if (request.dataset) fail_field("dataset", "files_and_dataset", "Give files or a dataset, not both.");
    return store_text(text, wants_validation_split(request, options, base) ? text::Use::train : text::Use::read);
  }
  if ((text.encoding || text.text_field || text.delimiter) && options.validation.paths.empty()) {
    fail(ErrorKind::invalid_request, "reading_options_without_files",
         "An encoding, text field or delimiter needs files to read.");
  }
  if (request.dataset) return named_dataset("dataset", *request.dataset);
  if (base && base->dataset) return base_dataset("dataset", *base->dataset);
  return text::sample_dataset(make_home());
}

// `request` already names its training text. Empty where the end of that text is to be held out.
std::optional<text::Dataset> validation_text(const Request& request, const TrainOptions& options,
                                             const text::Dataset& training, const std::optional<Request>& base) {
  const Text& files = options.validation;
  if (!files.paths.empty()) {
    if (request.validation_dataset) {
      fail_field("validation_dataset", "validation_files_and_dataset",
                 "Give validation files or a validation dataset, not both.");
    }
    return store_text(files, text::Use::validate);
  }
  if (request.validation_dataset) return named_dataset("validation_dataset", *request.validation_dataset);
  // The base's validation text belongs with its training text, and gives way to another validation_fraction.
  if (base && base->validation_dataset && base->dataset == request.dataset &&
      base->validation_fraction == request.validation_fraction) {
    return base_dataset("validation_dataset", *base->validation_dataset);
  }
  const std::string& split = training.reading.validation_id;
  const bool goes_on = base && base->dataset == request.dataset && options.text.paths.empty();
  if (split.empty() || goes_on || !wants_validation_split(request, options, base)) return {};
  if (auto dataset = find_if_stored(split)) return dataset;
  fail_field("dataset", "validation_split_gone",
             "The validation split of this dataset, {id}, was deleted. Add the text again, or give another "
             "validation_dataset.",
             split);
}

text::Tokenizer pin_base(Launch& launch, const StoredModel& base) {
  launch.record.vocab_size = base.folder.config().vocab_size;
  launch.record.base_model = base.model_id;
  if (!base.model_id) launch.base_checkpoint = base.folder;
  return tokenizer_of(base.folder);
}

text::Tokenizer pin_tokenizer(Record& record, const std::string& name) {
  const text::TokenizerInfo tokenizer = text::fetch_tokenizer(make_home(), name);
  record.vocab_size = tokenizer.vocab_size;
  record.tokenizer_digest = tokenizer.digest;
  return text::Tokenizer::pinned(home_path(), tokenizer.digest);
}

// Refuses a text that is too short, and gives the steps where they can be known. A long text is tokenized later.
std::optional<int64_t> steps_of(const Request& request, const text::Dataset& training,
                                const std::optional<text::Dataset>& validation, const text::Tokenizer& tokenizer) {
  const auto is_long = [&](const text::Dataset& dataset) { return !tokenizer.is_byte() && is_ample(dataset, request); };
  // Its bytes stand in for a long text's tokens: either is enough.
  const auto tokens = [&](const text::Dataset& dataset) {
    return tokenizer.is_byte() || is_long(dataset) ? dataset.bytes
                                                   : text::prepare_tokens(home_path(), dataset, tokenizer).view.count;
  };
  const Schedule schedule(request, tokens(training), validation ? std::optional(tokens(*validation)) : std::nullopt);
  return is_long(training) ? request.steps : schedule.steps();
}

}  // namespace

text::Dataset named_dataset(const std::string& field, const std::string& id) {
  if (auto dataset = find_if_stored(id)) return *std::move(dataset);
  fail_field(field, "request_dataset_not_found", "There is no dataset '{id}'.", id);
}

bool is_ample(const text::Dataset& dataset, const Request& request) {
  constexpr int64_t kAmpleBytesPerToken = 128;
  return dataset.bytes > kAmpleBytesPerToken * (request.seq_len + 1);
}

text::Dataset store_text(const Text& text, text::Use use) {
  return text::add_dataset(make_home(), text.paths,
                           {text.encoding.value_or(""), text.text_field.value_or(""), text.delimiter.value_or("")},
                           use);
}

Launch prepare_job(const CapacityQuery& query, const TrainOptions& options) {
  Launch launch{.query = query};
  Record& record = launch.record;
  Job& job = record.job;
  if (options.out) job.out = check_destination(*options.out).string();
  launch.lease = lease_home();
  Request& request = job.request = with_defaults(query.request, *query.request.device);
  const auto base = request.base_model_id ? std::optional(open_base(*request.base_model_id)) : std::nullopt;
  const auto base_request = base ? std::optional(base->folder.config().request) : std::nullopt;
  const text::Tokenizer tokenizer = base ? pin_base(launch, *base) : pin_tokenizer(record, request.tokenizer);

  const text::Dataset dataset = training_text(request, options, base_request);
  if (!options.text.paths.empty() || (base_request && base_request->dataset)) request.dataset = dataset.id;
  const std::optional<text::Dataset> validation = validation_text(request, options, dataset, base_request);
  if (validation) request.validation_dataset = validation->id;
  const Message taken = text::summary(dataset, validation ? &*validation : nullptr, request.validation_fraction);
  job.text_summary = taken.text;
  job.text_summary_message = taken;
  job.steps = steps_of(request, dataset, validation, tokenizer);
  record.dataset_id = dataset.id;
  record.threads = query.threads;
  record.ranks = query.ranks;
  launch.query.vocab_size = record.vocab_size;
  launch.query.request.dataset = request.dataset;
  launch.query.request.validation_dataset = request.validation_dataset;
  launch.query.steps = job.steps;
  require_disk_space(record);
  if (options.on_note) options.on_note(taken);
  return launch;
}

Launch prepare_resume(const std::string& job_id) {
  Database store;
  Launch launch{.record = find_job(store, job_id)};
  const Record& record = launch.record;
  const Job& job = record.job;
  require_undamaged(job);
  require_resumable(job);
  const fs::path model = model_folder(model_id_of(job_id));
  if (job.out && !is_exported(model, *job.out)) check_destination(*job.out, model);
  require_disk_space(record);
  launch.query = {.request = job.request,
                  .vocab_size = record.vocab_size,
                  .threads = static_cast<int>(record.threads),
                  .steps_done = job.checkpoint_step.value_or(0),
                  .steps = job.steps};
  return launch;
}

}  // namespace spikefit::jobs
