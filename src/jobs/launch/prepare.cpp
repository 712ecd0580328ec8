#include <fmt/format.h>

#include "base/error.h"
#include "jobs/home.h"
#include "jobs/launch/destination.h"
#include "jobs/launch/launch.h"
#include "jobs/locks.h"
#include "jobs/store/store.h"
#include "request/request.h"
#include "text/datasets/token_file.h"
#include "text/tokenizers/tokenizer_cache.h"
#include "train/schedule.h"

namespace spikefit::jobs {
namespace {

// A text with this many bytes for each token of a window is long enough under any real tokenizer, half held out.
constexpr int64_t kAmpleBytesPerToken = 128;

text::Dataset dataset_for(const Request& request, const Text& text) {
  if (!text.paths.empty()) {
    if (request.dataset) throw InvalidRequest("dataset", "Give files or a dataset, not both.");
    return store_text(text);
  }
  if (text.encoding || text.text_field || text.delimiter) {
    fail_uncoded(ErrorKind::invalid_request, "An encoding, text field or delimiter needs files to read.");
  }
  if (!request.dataset) return text::sample_dataset(make_home());
  try {
    return text::find_dataset(home_path(), *request.dataset);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
    throw InvalidRequest("dataset", error.what());
  }
}

text::Tokenizer pin_tokenizer_and_base(Launch& launch) {
  Record& record = launch.record;
  const Request& request = launch.query.request;
  if (request.base_model_id) {
    const StoredModel base = open_base(*request.base_model_id);
    record.vocab_size = base.folder.config().vocab_size;
    record.base_model = base.model_id;
    if (!base.model_id) launch.base_checkpoint = base.folder;
    return tokenizer_of(base.folder);
  }
  const text::TokenizerInfo tokenizer = text::fetch_tokenizer(make_home(), request.tokenizer);
  record.vocab_size = tokenizer.vocab_size;
  record.tokenizer_digest = tokenizer.digest;
  return text::Tokenizer::pinned(home_path(), tokenizer.digest);
}

// Refuses a text that is too short, and gives the steps where they can be known. A long text is tokenized later.
std::optional<int64_t> steps_of(const Request& request, const text::Dataset& dataset,
                                const text::Tokenizer& tokenizer) {
  if (tokenizer.is_byte()) return Schedule(request, dataset.bytes).steps();
  if (dataset.bytes > kAmpleBytesPerToken * (request.seq_len + 1)) return request.steps;
  return Schedule(request, text::prepare_tokens(home_path(), dataset, tokenizer).view.count).steps();
}

}  // namespace

text::Dataset store_text(const Text& text) {
  return text::add_dataset(make_home(), text.paths,
                           {text.encoding.value_or(""), text.text_field.value_or(""), text.delimiter.value_or("")});
}

Launch prepare_job(const CapacityQuery& query, const TrainOptions& options) {
  Launch launch{.query = query};
  Record& record = launch.record;
  Job& job = record.job;
  if (options.out) job.out = check_destination(*options.out).string();
  launch.lease = lease_home();
  const text::Tokenizer tokenizer = pin_tokenizer_and_base(launch);
  const text::Dataset dataset = dataset_for(query.request, options.text);

  job.request = with_defaults(query.request, *query.request.device);
  if (!options.text.paths.empty()) job.request.dataset = dataset.id;
  job.steps = steps_of(job.request, dataset, tokenizer);
  record.dataset_id = dataset.id;
  record.threads = query.threads;
  record.ranks = query.ranks;
  launch.query.vocab_size = record.vocab_size;
  return launch;
}

Launch prepare_resume(const std::string& job_id) {
  Database store;
  Launch launch{.record = find_job(store, job_id)};
  const Record& record = launch.record;
  const Job& job = record.job;
  require_resumable(job);
  if (job.out && !is_exported(model_folder(model_id_of(job_id)), *job.out)) check_destination(*job.out);
  launch.query = {.request = job.request, .vocab_size = record.vocab_size, .threads = static_cast<int>(record.threads)};
  return launch;
}

}  // namespace spikefit::jobs
