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
// answers.h declares what they answer with.
namespace spikefit::api {

using ByteSink = std::function<void(std::string_view bytes)>;

// $SPIKEFIT_HOME, made with mode 0700 if it is missing.
std::filesystem::path home();

enum class Language { english, japanese };

// An ErrorAnswer. `language` applies only to the sentence that refuses a launch for want of memory.
Json error_json(const std::exception& error, Language language = Language::english);

Json config();
Json devices();

// The report. It creates, changes and downloads nothing.
Json capacity(const Json& request, const CapacityOptions& options = {});

// These two may wait minutes for the device's lock, and throw DoesNotFit. Once `is_wanted` says no, they fail as
// `unavailable`, and no job starts.
Json start_job(const Json& request, const std::function<bool()>& is_wanted = {});
Json resume_job(const std::string& job_id, const std::function<bool()>& is_wanted = {},
                const std::optional<std::string>& gpu = {});
Json job(const std::string& job_id);
// The job once it has ended, or as it is when `keep_waiting`, asked a few times a second, says no.
Json wait_for_job(const std::string& job_id, const std::function<bool()>& keep_waiting);
// Returns at once; the job ends as `cancelled` once it has saved a checkpoint. One that has ended is a `conflict`.
// `force` ends it in mid-step, without a checkpoint.
Json cancel_job(const std::string& job_id, bool force = false);
// The job's model stays.
Json delete_job(const std::string& job_id);

struct Page {
  int64_t limit = 50;  // 1 to 1,000.
  int64_t offset = 0;
};
Json jobs(const Page& page = {});
// {"starting": 0, "running": 2, ...}, with every state.
Json job_counts();

struct MetricsQuery {
  int64_t after_step = 0;
  // 2 to 10,000: thins all the later steps to at most this many rows. A row then stands for a run of steps: it has
  // the last one's number, their mean loss and speed, and their last validation loss and firing rates.
  std::optional<int64_t> max_points;
};
// A MetricTable of at most 10,000 rows. A resumed job replaces the rows after its checkpoint.
Json metrics(const std::string& job_id, const MetricsQuery& query = {});
// The same as CSV, with no limit on rows. An unknown job or a bad query fails before the first byte.
void metrics_csv(const std::string& job_id, const MetricsQuery& query, const ByteSink& sink);

struct Upload {
  std::string name;  // The file's name, which says its format.
  std::optional<std::string> encoding;
  std::optional<std::string> text_field;
  std::optional<std::string> delimiter;
};
// `body` is called once, and gives the file to the sink piece by piece. The sink throws `too_large` past the limit.
Json add_dataset(const Upload& upload, const std::function<void(const ByteSink&)>& body);
Json datasets();
Json dataset(const std::string& dataset_id);
Json delete_dataset(const std::string& dataset_id);

Json models(const Page& page = {});
Json model(const std::string& model_id);
Json delete_model(const std::string& model_id);

// Removes what no job or model needs; with `dry_run`, only counts it.
// {freed_bytes, checkpoint_bytes, text_bytes, leftover_bytes, busy, dry_run, paths}
Json clean(bool dry_run);
// What takes the room in the home, with its `limit` largest entries.
Json disk(int64_t limit);

// A model's folder as a tar file. Its files are already open, so deleting the model does not cut it short.
struct Download {
  std::string file_name;
  int64_t bytes = 0;
  std::function<void(const ByteSink&)> write;
};
// `format` is "spikefit" or "transformers".
Download download_model(const std::string& model_id, const std::string& format);
// Adds the model in such a tar file, which `body` gives as for add_dataset(). Unless it is `edited`, it must match its
// manifest.
Json import_model(const std::function<void(const ByteSink&)>& body, bool edited);

// A GeneratedText. `id` is a model's or a job's, and `options` has any of generation_fields(). The device is cpu
// unless given. It runs in a child process, which is ended as soon as `keep_going` says no. One that does not fit its
// device throws DoesNotFit.
Json generate(const std::string& id, const Json& options, const std::function<bool()>& keep_going = {});
// An Evaluation and a ScoreList, made in the same way. `options` has `texts` or `dataset`, and any other of
// evaluation_fields().
Json evaluate(const std::string& id, const Json& options, const std::function<bool()>& keep_going = {});
Json score(const std::string& id, const Json& options, const std::function<bool()>& keep_going = {});

Json tokenizers();
// {"name": "openai-community/gpt2"} fetches it.
Json fetch_tokenizer(const Json& body);

struct TokenizerTraining {
  std::string kind = "bpe";  // Or "word".
  std::optional<int64_t> vocab_size;
  std::string name;  // Empty asks for one made from the digest.
};
Json train_tokenizer(const std::string& dataset_id, const TokenizerTraining& training);

}  // namespace spikefit::api
