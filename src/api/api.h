#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "spikefit/capacity.h"

// The product as JSON, for the server and for the command line's --json. Every function is safe on any thread, and
// throws an Error whose kind gives the status. None takes a path, so a client's text can be passed straight in.
// A time is ISO 8601 in UTC: "2027-01-04T11:00:56Z".
namespace spikefit::api {

using ByteSink = std::function<void(std::string_view bytes)>;

// $SPIKEFIT_HOME, made with mode 0700 if it is missing.
std::filesystem::path home();

enum class Language { english, japanese };

// {"detail": {"message", "kind"}}. An InvalidRequest adds "fields". A DoesNotFit adds "capacity" and "request", and
// has the policy's sentence in this language.
Json error_json(const std::exception& error, Language language = Language::english);

// {version, default_device, gpu_found, defaults: {a whole request}, presets: {small: {...}, ...},
//  fields: [{name, flag, type, help, valid, default, default_rule, minimum, maximum, above_minimum, choices, pattern,
//            nullable, primary, inherited, size}],
//  generation: {prompt, max_tokens, temperature, top_k, top_p, seed},
//  limits: {upload_bytes, max_tokens, prompt_bytes, page_size}}
Json config();
// {"devices": [...]} and what else the capacity layer says of this host.
Json devices();

// The report. It creates, changes and downloads nothing.
Json capacity(const Json& request, const CapacityOptions& options = {});

// A job is {job_id, state, request, capacity, step, steps, train_loss, validation_loss, tokens_per_second,
// peak_memory_mb, model_id, error: {kind, message}, phase, seconds_left, checkpoint_step, unknown_token_share,
// cancel_requested, out, host, worker_pid, created_at, ended_at, resumable}. What is not known is null.

// These two may wait minutes for the device's lock, and throw DoesNotFit. Once `is_wanted` says no, they fail as
// `unavailable`, and no job starts.
Json start_job(const Json& request, const std::function<bool()>& is_wanted = {});
Json resume_job(const std::string& job_id, const std::function<bool()>& is_wanted = {});
Json job(const std::string& job_id);
// The job once it has ended, or as it is when `keep_waiting`, asked a few times a second, says no.
Json wait_for_job(const std::string& job_id, const std::function<bool()>& keep_waiting);
// Returns at once; the job ends as `cancelled` once it has saved a checkpoint. One that has ended is a `conflict`.
// `force` ends it in mid-step, without a checkpoint.
Json cancel_job(const std::string& job_id, bool force = false);
// {"deleted": job_id}. Its model stays.
Json delete_job(const std::string& job_id);

struct Page {
  int64_t limit = 50;  // 1 to 1,000.
  int64_t offset = 0;
};
// {"jobs": [...], total, limit, offset}, newest first.
Json jobs(const Page& page = {});
// {"starting": 0, "running": 2, ...}, with every state.
Json job_counts();

struct MetricsQuery {
  int64_t after_step = 0;
  // 2 to 10,000: thins all the later steps to at most this many rows. A row then stands for a run of steps: it has
  // the last one's number, their mean loss and speed, and their last validation loss and firing rates.
  std::optional<int64_t> max_points;
};
// {job_id, layers: [name], steps_per_row, more,
//  metrics: [{step, train_loss, validation_loss, learning_rate, gradient_norm, tokens_per_second,
//             firing_rates: {layer: rate}}]}
// validation_loss and firing_rates are null on steps that did not measure them. There are at most 10,000 rows, and
// `more` says to ask again after the last. A resumed job replaces the rows after its checkpoint.
Json metrics(const std::string& job_id, const MetricsQuery& query = {});
// The same as CSV, with no limit on rows. An unknown job or a bad query fails before the first byte.
void metrics_csv(const std::string& job_id, const MetricsQuery& query, const ByteSink& sink);

struct Upload {
  std::string name;  // The file's name, which says its format.
  std::optional<std::string> encoding;
  std::optional<std::string> text_field;
  std::optional<std::string> delimiter;
};
// A dataset is {dataset_id, name, bytes, documents, preview, created_at}. `body` is called once, and gives the file to
// the sink piece by piece; the sink throws `too_large` past the limit.
Json add_dataset(const Upload& upload, const std::function<void(const ByteSink&)>& body);
// {"datasets": [...]}, newest first.
Json datasets();
Json dataset(const std::string& dataset_id);
Json delete_dataset(const std::string& dataset_id);

// A model is {model_id, job_id, name, request, parameters, vocab_size, steps, train_loss, validation_loss,
// base_model_id, bytes, created_at}.
// {"models": [...], total, limit, offset}, newest first.
Json models(const Page& page = {});
Json model(const std::string& model_id);
Json delete_model(const std::string& model_id);

// Removes what no job or model needs; with `dry_run`, only counts it.
// {freed_bytes, checkpoint_bytes, text_bytes, leftover_bytes, busy, dry_run}
Json clean(bool dry_run);

// A model's folder as a tar file. Its files are already open, so deleting the model does not cut it short.
struct Download {
  std::string file_name;
  int64_t bytes = 0;
  std::function<void(const ByteSink&)> write;
};
Download download_model(const std::string& model_id);

// `id` is a model's or a job's. `options` is {prompt, max_tokens, temperature, top_k, top_p, seed, device, raster},
// each optional; `device` is cpu unless given. It runs in a child process, which is ended as soon as
// `keep_going` says no. One that does not fit its device throws DoesNotFit.
// Gives {model_id, prompt, text, tokens, tokens_per_second, seed, raster}, where `text` is what follows the prompt.
// With "raster": true that is {time_steps, tokens: [the text of each], layers: [{name, channels, shown, firing_rate,
// spikes}]}, for the first 256 new tokens and each layer's first `shown` (up to 64) channels. `spikes` is a string of
// 16 hexadecimal digits for each token and time step, in that order; the number's bit c is channel c.
Json generate(const std::string& id, const Json& options, const std::function<bool()>& keep_going = {});

// A tokenizer is {name, vocab_size, source, available}; `available` is false for a well-known one not yet fetched.
// {"tokenizers": [...]}
Json tokenizers();
// {"name": "openai-community/gpt2"} fetches it.
Json fetch_tokenizer(const Json& body);

}  // namespace spikefit::api
